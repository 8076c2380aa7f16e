from_include = N
