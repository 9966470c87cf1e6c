#include "compiler/probes/system_call_types.hpp"

#include <map>
#include "platform/base/text.hpp"

namespace spile::probes {
namespace {

using debuginfo::CType;
using Plain = syscalls::Kind::Scalar;

// TYPE, then what points to it: a *KIND of calls.txt, a PARAMETER of any call, or CALL.PARAMETER.
constexpr std::string_view pointees = R"(
char *str *buffer *xattr_value read.buf pread.buf recv.ubuf recvfrom.ubuf getcwd.buf readlink.buf readlinkat.buf optval
int *descriptors upeer_addrlen usockaddr_len addr_len optlen stat_addr usockvec parent_tidptr child_tidptr
u32 futex.uaddr
sockaddr *sockaddr upeer_sockaddr usockaddr recvfrom.addr
__kernel_timespec *timespec *two_timespecs *futex_timeout rmtp tp
__kernel_old_timeval *timeval *two_timevals gettimeofday.tv
__kernel_itimerspec *itimerspec
__kernel_old_itimerval *itimerval
iovec readv.vec writev.vec preadv.vec pwritev.vec preadv2.vec pwritev2.vec lvec rvec
user_msghdr sendmsg.msg recvmsg.msg
mmsghdr mmsg
pollfd ufds
epoll_event epoll_ctl.event epoll_wait.events epoll_pwait.events epoll_pwait2.events
stat statbuf
statx statx.buffer
statfs statfs.buf fstatfs.buf
rlimit rlim
rlimit64 new_rlim old_rlim
rusage ru
sembuf tsops
io_event io_getevents.events io_pgetevents.events
perf_event_attr attr_uptr
bpf_attr bpf.uattr
clone_args *clone_args
open_how *open_how
)";

const CType& pointer_to(const CType& target) {
  static std::map<const CType*, CType> made;
  return made.try_emplace(&target, CType{.kind = CType::Kind::pointer, .scalar_size = 8, .target = &target})
      .first->second;
}

const std::map<std::string_view, std::string_view>& pointee_names() {
  static const auto names = [] {
    std::map<std::string_view, std::string_view> found;
    for (const std::string_view row : split(pointees, "\n")) {
      const auto [type, pointers] = cut(row, ' ');
      for (const std::string_view pointer : split(pointers)) found[pointer] = type;
    }
    return found;
  }();
  return names;
}

const CType* pointee(debuginfo::Binary& kernel, const syscalls::Call& call,
                     const syscalls::Parameter& parameter) {
  if (parameter.kind.name == "strings") {
    const CType* character = kernel.find_type("char");
    return character != nullptr ? &pointer_to(*character) : nullptr;
  }
  const std::string name(parameter.kernel_name);
  for (const std::string& key :
       {std::string(call.alias) + "." + name, name, "*" + std::string(parameter.kind.name)}) {
    if (const auto known = pointee_names().find(key); known != pointee_names().end())
      return kernel.find_type(known->second);
  }
  return nullptr;
}

}  // namespace

const CType& plain_type(Plain type) {
  const bool is_int = type == Plain::signed_int || type == Plain::unsigned_int;
  return debuginfo::integer_type(is_int ? 4 : 8, type == Plain::signed_int || type == Plain::signed_long);
}

const CType& parameter_type(debuginfo::Binary& kernel, const syscalls::Call& call,
                            const syscalls::Parameter& parameter) {
  const Plain plain = parameter.kind.type;
  const bool is_address = plain == Plain::pointer || plain == Plain::string;
  const CType* target = is_address ? pointee(kernel, call, parameter) : nullptr;
  return target != nullptr ? pointer_to(*target) : plain_type(plain);
}

}  // namespace spile::probes
