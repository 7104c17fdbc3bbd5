"""Importing the device changes the process's accelerator, so its tests run in another."""

collect_ignore = ["alone"]
