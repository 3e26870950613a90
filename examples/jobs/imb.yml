---
# The Intel MPI Benchmarks between two nodes, with the nodes' own MPI. For the targets mpirun and slurm:
#   ansible-playbook -i INVENTORY hpcops.azure_rdma.job -e azure_rdma_job_file=imb.yml -e azure_rdma_job_target=slurm
name: imb
command: [IMB-MPI1, PingPong, -msglog, "0:20", -iter, 100]
nodes: 2
timeout: 600
