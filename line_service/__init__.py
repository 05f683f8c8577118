"""The line: acquisition, the controller, workers, cutter links, and what people see of them."""
