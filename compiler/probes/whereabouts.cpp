#include "compiler/probes/whereabouts.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/probes/sysroot.hpp"
#include "platform/base/files.hpp"
#include "platform/base/text.hpp"
#include "platform/system/libraries.hpp"
#include "platform/system/processes.hpp"

namespace spile::probes {
namespace {

using debuginfo::Binary;

// These do the same job with other parameters, so a script must be changed to use them.
constexpr std::pair<std::string_view, std::string_view> successors[] = {
    {"__netif_rx_schedule", "__napi_schedule"},          {"netif_rx_schedule", "__napi_schedule"},
    {"netif_rx_complete", "napi_complete_done"},         {"__netif_rx_complete", "napi_complete_done"},
    {"blk_account_io_completion", "blk_update_request"}, {"add_to_page_cache_lru", "filemap_add_folio"},
    {"account_page_dirtied", "__folio_mark_dirty"},      {"tcp_v4_hnd_req", "tcp_check_req"},
};

bool defines(Binary* binary, const std::string& function) {
  return binary != nullptr && std::ranges::any_of(binary->find_symbols(function), [](const Symbol& symbol) {
           return symbol.kind == Symbol::Kind::function || symbol.kind == Symbol::Kind::indirect_function;
         });
}

std::string in_libraries(const Request& request, Binary& program, const std::string& function) {
  const std::string root =
      request.options.sysroot.empty() ? root_behind(program.name()) : request.options.sysroot;
  for (const auto& [name, path] :
       needed_libraries(path_for_owner(on_target(request.options, program.name())),
                        variable_on_target(request.options, "LD_LIBRARY_PATH"), root)) {
    const std::string file = resolve_in_root(root, path);
    if (!file.empty() && defines(&request.catalog.program(file), function))
      return fmt::format(R"(; it is in a library, so write .library("{}").function("{}"))", name, function);
  }
  return "";
}

// Only exported functions are listed anywhere. For the others, a module's name is usually a part of theirs.
std::string module_of(debuginfo::Kernel& kernel, const std::string& function) {
  const std::string exports =
      read_file_or_empty(kernel.file("/lib/modules/" + kernel.release() + "/modules.symbols"));
  const std::string entry = "alias symbol:" + function + ' ';
  if (const std::size_t at = exports.find(entry); at != std::string::npos)
    return std::string(cut(std::string_view(exports).substr(at + entry.size()), '\n').first);
  for (const std::string& name : kernel.module_names("*"))
    if (contains('_' + function + '_', '_' + name + '_') && defines(kernel.module(name), function))
      return name;
  return "";
}

}  // namespace

std::string whereabouts(const Request& request, Binary& searched, const std::string& function) {
  if (has_wildcard(function)) return "";
  if (searched.kind() == Binary::Kind::user) return in_libraries(request, searched, function);
  debuginfo::Kernel& kernel = request.catalog.kernel();
  for (const auto& [former, present] : successors)
    if (former == function) return fmt::format("; its job is now done by {}", present);
  if (searched.kind() == Binary::Kind::module && kernel.image().has_btf() &&
      kernel.image().prototype(function))
    return fmt::format(R"(; it is in the kernel itself, so write kernel.function("{}"))", function);
  const std::string module = module_of(kernel, function);
  return module.empty()
             ? ""
             : fmt::format(R"(; it is in a module, so write module("{}").function("{}"))", module, function);
}

}  // namespace spile::probes
