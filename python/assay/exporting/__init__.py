"""`assay.export`: what must be done in PyTorch's own process. The program does the judging."""
