"""Agents in the window: their steps as they happen, the runs that wait for approval, and how to connect one."""
