"""`simulate` under the Open Inference Protocol (KServe v2, REST), for the clients that speak it."""
