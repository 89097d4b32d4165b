"""A stand-in for CuPy with two devices, for machines that have none. Nothing it shows is a GPU result.

Arrays are NumPy's behind a wall: it offers only the names and keywords of `cupy-14.json`, and refuses what
CuPy refuses. CUDA sources are compiled by NVRTC, and then built for the host and run there. A capture runs
nothing until its graph is launched, memory that is new or freed holds NaN, and a kernel refuses an
address that is stale.
"""
