"""What a run leaves behind: its folder, tables, report, TensorBoard and terminal."""
