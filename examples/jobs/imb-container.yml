---
# The Intel MPI Benchmarks between two containers, for every target: mpirun, slurm, mpijob, volcano, openpai and
# openpai_v1. Build the image from examples/Containerfile, push it, and put its name below.
# For OpenPAI, add `RUN ssh-keygen -A` to the image, and keep it private.
name: imb
image: registry.example.com/imb:latest
mpi: intel
command: [IMB-MPI1, PingPong, -msglog, "0:20", -iter, 100]
nodes: 2
cpus: 2
memory_mb: 4096
timeout: 600
