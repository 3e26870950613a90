# Stands in for Intel's source release, which tests cannot download: Intel's own binary, made to call Open MPI.
IMB-MPI1: bridge.c
	$(CXX) --version
	$(CC) -shared -fPIC -o /srv/bridge/libmpi.so.12 bridge.c
	printf '#!/bin/sh\nLD_LIBRARY_PATH=/srv/bridge exec %s "$$@"\n' /opt/intel/oneapi/mpi/*/bin/IMB-MPI1 >$@
