#!/bin/sh
# The archive's Open MPI, wherever the archive has been unpacked. It runs ranks on this host only.
prefix=$(dirname "$(dirname "$(readlink -f "$0")")")

export OPAL_PREFIX="$prefix" OPAL_LIBDIR="$prefix/lib" OPAL_PKGLIBDIR="$prefix/lib/openmpi"
export OPAL_PKGDATADIR="$prefix/share/openmpi" OPAL_SYSCONFDIR="$prefix/etc"
export PMIX_INSTALL_PREFIX="$prefix" PMIX_PKGLIBDIR="$prefix/lib/pmix"
export OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
# Sandboxes forbid reading another process's memory, which the faster mechanism, cma, needs.
export OMPI_MCA_btl_vader_single_copy_mechanism="${OMPI_MCA_btl_vader_single_copy_mechanism:-none}"
export HWLOC_PLUGINS_PATH="$prefix/lib/hwloc"
exec "$prefix/bin/orterun" "$@"
