"""How rows reach the stages. Every input is an Arrow table, in one of four layouts."""

from typing import Literal

Layout = Literal["table", "matrix", "libsvm", "vw"]

TEXT_LAYOUTS = ("libsvm", "vw")
LINE = "line"  # the one column of a text layout
FEATURES = "features"  # a matrix's rows, as lists of (index, value)
