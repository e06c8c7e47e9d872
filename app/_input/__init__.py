"""Everything between a path and an adapter: directories, archives, compression, encodings and detection."""

from unitrace._input._find import Inputs, find_inputs
from unitrace._input._load import load, load_all
from unitrace._input._places import Input
from unitrace._input._read import ReadOptions, read_input

__all__ = ["Input", "Inputs", "ReadOptions", "find_inputs", "load", "load_all", "read_input"]
