# wf_core's sources in this folder.
