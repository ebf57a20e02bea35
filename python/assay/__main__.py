"""`python -m assay` runs the program."""

import os
import sys

from assay import program

os.execv(program(), ["assay", *sys.argv[1:]])
