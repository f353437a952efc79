"""What the GRU and the LSTM share: a stack of gated layers under a linear readout."""
