"""What builds the stack. None of it is deployed or installed."""
