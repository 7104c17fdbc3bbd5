"""Importing the device changes the process's accelerator, so its tests get a process of their own."""

collect_ignore = ["alone"]
