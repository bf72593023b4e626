"""What a process needs of its machine: compiling, real time, its lifetime and the home folder."""
