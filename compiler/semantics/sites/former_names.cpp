#include "compiler/semantics/sites/former_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "compiler/semantics/sites/target_values.hpp"
#include "platform/base/text.hpp"

namespace spile::semantics {
namespace {

struct Renaming {
  std::string_view former, present;
};

// A function that has been renamed, or whose callers now call the other for the same purpose.
constexpr Renaming functions[] = {
    {"__alloc_pages", "__alloc_pages_noprof"},
    {"__alloc_pages_nodemask", "__alloc_pages"},
    {"__do_page_cache_readahead", "page_cache_ra_unbounded"},
    {"__do_page_fault", "do_user_addr_fault"},
    {"__kmalloc", "__kmalloc_noprof"},
    {"__send_signal", "__send_signal_locked"},
    {"__vfs_read", "vfs_read"},
    {"__vfs_write", "vfs_write"},
    {"_do_fork", "kernel_clone"},
    {"blk_start_request", "blk_mq_start_request"},
    {"dev_queue_xmit", "__dev_queue_xmit"},
    {"do_IRQ", "__common_interrupt"},
    {"do_filp_open", "do_file_open"},
    {"do_fork", "kernel_clone"},
    {"do_mmap_pgoff", "do_mmap"},
    {"do_page_fault", "do_user_addr_fault"},
    {"do_sync_read", "vfs_read"},
    {"do_sync_write", "vfs_write"},
    {"do_sys_open", "do_sys_openat2"},
    {"generic_file_aio_read", "generic_file_read_iter"},
    {"generic_file_aio_write", "generic_file_write_iter"},
    {"generic_file_buffered_read", "filemap_read"},
    {"generic_make_request", "submit_bio_noacct"},
    {"kfree_skb", "kfree_skb_reason"},
    {"kfree_skb_reason", "sk_skb_reason_drop"},
    {"kmem_cache_alloc", "kmem_cache_alloc_noprof"},
    {"pipe_read", "anon_pipe_read"},
    {"pipe_write", "anon_pipe_write"},
    {"scheduler_tick", "sched_tick"},
    {"send_signal", "send_signal_locked"},
    {"skb_copy_datagram_iovec", "skb_copy_datagram_iter"},
    {"sock_aio_read", "sock_read_iter"},
    {"sock_aio_write", "sock_write_iter"},
    {"tcp_transmit_skb", "__tcp_transmit_skb"},
    {"vfs_readdir", "iterate_dir"},
    {"vmalloc", "vmalloc_noprof"},
};

// The last part of an alias of `socket`, `generic.fop`, `nfs.fop` or `nfs.aop`.
constexpr Renaming operations[] = {
    {"aio_read", "read_iter"},  {"aio_write", "write_iter"}, {"readpage", "readfolio"},
    {"readpages", "readahead"}, {"readv", "read_iter"},      {"writev", "write_iter"},
};

// What `kprocess.*` was called before `process` came to mean a program.
constexpr std::string_view process_events[] = {"create", "exec", "exec_complete", "exit", "release", "start"};

// Modules that many kernels have built in.
constexpr std::string_view usual_built_ins[] = {"ext4", "fuse", "ipv6", "jbd2", "scsi_mod", "unix", "xfs"};

// A member that has moved, or that C reaches through a macro. A dot separates nested members.
constexpr Renaming members[] = {
    {"bi_idx", "bi_iter.bi_idx"},
    {"bi_rw", "bi_opf"},
    {"bi_sector", "bi_iter.bi_sector"},
    {"bi_size", "bi_iter.bi_size"},
    {"bi_disk", "bi_bdev.bd_disk"},
    {"cpu", "thread_info.cpu"},
    {"cpus_allowed", "cpus_mask"},
    {"daddr", "sk.__sk_common.skc_daddr"},
    {"dport", "sk.__sk_common.skc_dport"},
    {"egid", "cred.egid.val"},
    {"euid", "cred.euid.val"},
    {"f_dentry", "f_path.dentry"},
    {"f_vfsmnt", "f_path.mnt"},
    {"gid", "cred.gid.val"},
    {"i_mutex", "i_rwsem"},
    {"inet_daddr", "sk.__sk_common.skc_daddr"},
    {"inet_dport", "sk.__sk_common.skc_dport"},
    {"inet_num", "sk.__sk_common.skc_num"},
    {"inet_rcv_saddr", "sk.__sk_common.skc_rcv_saddr"},
    {"mmap_sem", "mmap_lock"},
    {"num", "sk.__sk_common.skc_num"},
    {"rcv_saddr", "sk.__sk_common.skc_rcv_saddr"},
    {"real_start_time", "start_boottime"},
    {"rq_disk", "q.disk"},
    {"saddr", "inet_saddr"},
    {"sk_daddr", "__sk_common.skc_daddr"},
    {"sk_dport", "__sk_common.skc_dport"},
    {"sk_family", "__sk_common.skc_family"},
    {"sk_num", "__sk_common.skc_num"},
    {"sk_prot", "__sk_common.skc_prot"},
    {"sk_rcv_saddr", "__sk_common.skc_rcv_saddr"},
    {"sk_state", "__sk_common.skc_state"},
    {"sport", "inet_sport"},
    {"state", "__state"},
    {"uid", "cred.uid.val"},
};

template <std::size_t size>
std::string present_name(const Renaming (&table)[size], std::string_view former) {
  const auto* found = std::ranges::find(table, former, &Renaming::former);
  return found == std::end(table) ? "" : std::string(found->present);
}

template <std::size_t size>
bool contains(const std::string_view (&names)[size], std::string_view name) {
  return std::ranges::find(names, name) != std::end(names);
}

std::optional<probes::Point> successor_of_function(probes::Point point, const std::string& pattern) {
  const std::string name = pattern.substr(0, pattern.find('@'));
  if (std::string present = present_name(functions, name); !present.empty()) {
    point[1].argument = std::move(present);
    return point;
  }
  if (spile::has_wildcard(name)) return std::nullopt;
  for (const std::string_view prefix : {"sys_", "SyS_", "SYSC_"}) {
    if (!name.starts_with(prefix)) continue;
    probes::Point call = {{"syscall"}, {name.substr(prefix.size())}};
    if (point.back().name == "return") call.push_back(point.back());
    return call;
  }
  return std::nullopt;
}

Expression member_of(Expression whole, std::string_view path, Location location) {
  const std::size_t dot = path.find('.');
  Expression member = wrap(ExpressionKind::member, std::move(whole));
  member.text = path.substr(0, dot);
  member.location = location;
  if (dot == std::string_view::npos) return member;
  return member_of(std::move(member), path.substr(dot + 1), location);
}

void rename_in(Expression& expression, Place place, TargetValues& values, source::Diagnostics& diagnostics) {
  place.at_entry |= expression.kind == ExpressionKind::entry;
  for (Expression& operand : expression.operands) rename_in(operand, place, values, diagnostics);
  if (expression.kind != ExpressionKind::member) return;
  const std::string present = present_name(members, expression.text);
  const auto exists = [&](const Expression& member) {
    return !values.check(member, place).error ||
           !values.check(wrap(ExpressionKind::address_of, member), place).error;
  };
  if (present.empty() || exists(expression)) return;
  Expression renamed = member_of(expression.operands[0], present, expression.location);
  if (!exists(renamed)) return;
  diagnostics.warning(
      "former-member", expression.location,
      fmt::format("this kernel has no member '{}' here; using '{}'", expression.text, present));
  expression = std::move(renamed);
}

}  // namespace

std::optional<probes::Point> successor_of(const probes::Point& point) {
  if (point.size() < 2) return std::nullopt;
  const std::string& family = point[0].name;
  const auto* pattern = std::get_if<std::string>(&point[1].argument);
  if ((family == "kernel" || family == "kprobe") && point[1].name == "function" && pattern) {
    return successor_of_function(point, *pattern);
  }
  probes::Point successor = point;
  const auto* module = family == "module" ? std::get_if<std::string>(&point[0].argument) : nullptr;
  if ((family == "kernel" || module) && point[1].name == "inline" && pattern) {
    successor[1].name = "function";
    successor.push_back({"inline"});
    return successor;
  }
  if (module && contains(usual_built_ins, *module) && pattern && !pattern->starts_with('*')) {
    successor[0] = {"kernel"};
    return successor;
  }
  if (family == "process" && point[0].argument.index() == 0 && contains(process_events, point[1].name)) {
    successor[0].name = "kprocess";
    return successor;
  }
  if (family != "socket" && point[1].name != "fop" && point[1].name != "aop") return std::nullopt;
  for (probes::Component& component : successor) {
    if (std::string present = present_name(operations, component.name); !present.empty()) {
      component.name = std::move(present);
      return successor;
    }
  }
  return std::nullopt;
}

void rename_former_members(Program& program, const Inputs& inputs) {
  for_each_script_expression(program, inputs, [&](Expression& expression, Place place, TargetValues& values) {
    rename_in(expression, place, values, inputs.diagnostics);
  });
}

}  // namespace spile::semantics
