# --define 'gpuipc_name NAME'        build gpuipc-NAME, with the prefix /usr/lib/gpuipc-NAME and a
#                                    module. Without it, the files go into Open MPI's own prefix.
# --define 'gpuipc_options OPTIONS'  options for configure, such as --with-ompi=DIR.
# --with site                        Open MPI or the GPU's headers are not from packages.
%bcond_with site

Name:           gpuipc%{?gpuipc_name:-%{gpuipc_name}}
Version:        0.1.0
Release:        1%{?dist}
Summary:        Open MPI transport for GPU buffers within a node
License:        BSD-3-Clause
Source0:        gpuipc-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  gcc
BuildRequires:  make
%if %{without site}
BuildRequires:  openmpi-devel
BuildRequires:  hwloc-devel
BuildRequires:  libevent-devel
BuildRequires:  pmix-devel
BuildRequires:  rocm-hip-devel
%else
%global __requires_exclude ^libmpi\\.so
%endif

# The plugin is loaded by name, and nothing links with it.
%global __provides_exclude ^mca_btl_gpuipc\\.so
# The debugging information holds no build path by which the sources could be collected.
%undefine _debugsource_packages

%description
gpuipc is a plugin for Open MPI that moves GPU buffers between the processes of
one node through CUDA and HIP IPC. Programs need no change.

The package also has gpuipc-info, which says whether a job would use the plugin,
and the benchmark gpuipc-bench.

%prep
%setup -q -n gpuipc-%{version}

%build
%if %{without site}
%{?_openmpi_load}
%endif
%set_build_flags
# Without the directories of the usual macro, configure takes those of Open MPI.
./configure --disable-tests --disable-rpath --disable-dependency-tracking \
    %{?gpuipc_name:--prefix=%{_prefix}/lib/%{name}} %{?gpuipc_options}
%make_build

%install
%make_install
# Where the files are depends on Open MPI. Manual pages may yet be compressed.
find %{buildroot} ! -type d -printf '/%%P\n' | sed 's/\.[17]$/&*/' >installed-files
find %{buildroot} -type d -name gpuipc -path '*/modulefiles/gpuipc' -printf '%%%%dir /%%P\n' \
    >>installed-files
%if %{defined gpuipc_name}
echo %{_prefix}/lib/%{name} >installed-files
mkdir -p %{buildroot}%{_datadir}/modulefiles/gpuipc
ln -sr %{buildroot}%{_prefix}/lib/%{name}/share/modulefiles/gpuipc/%{version} \
    %{buildroot}%{_datadir}/modulefiles/gpuipc/%{version}-%{gpuipc_name}
echo %{_datadir}/modulefiles/gpuipc >>installed-files
%endif

%files -f installed-files
%license LICENSE
%doc README.md docs

%changelog
* Fri Dec 25 2026 gpuipc developers <gpuipc@example.org> - 0.1.0-1
- Package gpuipc for the distribution's Open MPI or a site's own.
