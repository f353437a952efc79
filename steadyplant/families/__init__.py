"""Model families, one package each. `family` says what a package provides, and `registry` lists them."""
