"""What the operations of Python and NumPy mean, as IR. Nothing here knows of syntax."""
