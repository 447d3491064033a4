"""Stage 1: each tag's readings in the order of time, whatever clocks and queues did to them."""
