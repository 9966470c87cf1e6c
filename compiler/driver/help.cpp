#include <fmt/core.h>

#include "compiler/driver/options.hpp"

namespace spile::driver {

// Wrappers look for SystemTap's first words, and read the language version after them.
std::string version_text() {
  return fmt::format(
      "Systemtap translator/driver (version {0}/{1}, Spile {1})\n"
      "This is Spile, an independent implementation of the SystemTap language.\n"
      "tested kernel versions: 6.1 ... 7.3\n"
      "enabled features: BPF\n",
      syntax::language_version, SPILE_VERSION);
}

std::string help_text() {
  return version_text() + R"(
Usage: stap [OPTION...] FILE [ARGUMENT...]       run the script in FILE, or in standard input for -
   or: stap [OPTION...] -e SCRIPT [ARGUMENT...]  run SCRIPT
   or: stap [OPTION...] -l PROBE                 list the probe points that match
   or: stap [OPTION...] -L PROBE                 list them with their variables
   or: stap --dump-probe-types | --dump-probe-aliases | --dump-functions
   or: stap --check                              say what this machine can trace, and how to get the rest
   or: stap --language-server                    serve an editor

The script:
  -E SCRIPT            run SCRIPT as well
  -I DIR               look for tapsets in DIR as well
  -G NAME=VALUE        set a global
  -g                   guru mode: allow unsafe constructs
  -u                   keep unused code
  -w, -W               show no warnings; or stop at any
  --example            FILE is the name of one of Spile's examples, such as execs; alone, list them
  --compatible=VERSION read the script as that version of SystemTap would
  --check-version      warn if an older version would read it differently
  --runtime=MODE       kernel (a module) or bpf (also --bpf); the default is BPF where it suffices
  -k, --tmpdir=DIR     keep a module's files; -B NAME=VALUE is for its make, --modinfo for modinfo
  --sign-module[=KEY,CERTIFICATE]  sign the module, by default with the key of DKMS
  --skip-badvars       read a context variable that cannot be found as 0
  --no-global-var-display  do not print globals that are never read

Running:
  -c CMD               start CMD, make it target(), and end when it ends
  -x PID               make PID target()
  --cgroup=PATH        fire only in the tasks of this cgroup, and find programs in their root
  --container=NAME     likewise, for a container's name or id
  --json               write each print, histogram, warning and loss as a line of JSON
  --monitor[=SECONDS]  show the output, the probes and the arrays while the script runs
  -t                   report each probe's hits and their times at the end
  -T SECONDS           end after this time
  -o FILE              write the output to FILE
  -b                   write it to FILE_0 or stpd_cpu0, for stap-merge
  -s MB                size of the buffer for the kernel's output
  --target-namespaces=PID  have ns_pid() and its kin use the namespaces of PID
  -S MB[,N]            write FILE.0, FILE.1... of this size, and keep the newest N
  -F                   run in the background, writing to FILE or holding output for staprun -A
  --remote=[USER@]HOST run there, over ssh; may be repeated
  --remote=k8s://...   run on Kubernetes: nodes, node/NAME, nodes/SELECTOR, pod/NAME or pods/SELECTOR
  --merge              add up what the hosts count, and report once
  --remote-prefix      start each line with its host's number
  --vm[=SERIES]        run in a throw-away QEMU guest, such as --vm=6.12
  --vm-writable=DIR    let the guest write to DIR
  --force-kernel       run even begin, end, error and timer handlers as BPF

Limits:
  -D NAME=VALUE        MAXACTION, MAXACTION_INTERRUPTIBLE, MAXNESTING, MAXSTRINGLEN,
                       MAXMAPENTRIES, MAXBACKTRACE, MAXERRORS, MAXSKIPPED or STP_NO_OVERLOAD
  --suppress-handler-errors  go on after run-time errors
  --suppress-time-limits     lift MAXACTION and the overload check (needs -g)

Building:
  -p NUM               stop after a pass: 1 parse, 2 analyse, 3 optimise, 4 compile, 5 run
  -m NAME              keep the bundle as NAME.ko, for staprun
  -r RELEASE           build for another installed kernel, or the one built in /DIR
  --sysroot=DIR        find that machine's kernel and programs under DIR
  --sysenv=NAME=VALUE  its PATH or LD_LIBRARY_PATH
  --download-debuginfo[=yes|no|SECONDS]  whether and how long to ask the servers in DEBUGINFOD_URLS
  --disable-cache, --poison-cache, --clean-cache  use no cache; replace its entries; or empty it
  --rlimit-as, --rlimit-cpu, --rlimit-nproc, --rlimit-stack, --rlimit-fsize=NUM  limit a resource

Messages:
  --color[=WHEN]       never, always or auto
  -v, --vp ABCDE       report on every pass; or on those with a digit above 0
  -V, --version        show the version
  -h, --help           show this help
)";
}

}  // namespace spile::driver
