"""Tables in any format: their dialect, header and documents."""
