#include "compiler/debuginfo/catalog.hpp"

#include <fmt/core.h>

#include <cstring>
#include <stdexcept>

#include "compiler/debuginfo/binary_files.hpp"
#include "platform/base/cache.hpp"
#include "platform/base/files.hpp"
#include "platform/base/process.hpp"
#include "platform/base/text.hpp"
#include "platform/system/processes.hpp"

namespace spile::debuginfo {
namespace {

constexpr std::string_view kernel_word = "kernel";

// "<a.h><b.h>" as #include lines.
std::string include_lines(std::string_view headers) {
  std::string lines;
  for (const std::string_view header : split(headers, ">")) {
    if (!header.starts_with('<') || !headers.ends_with('>') ||
        header.find_first_of("<\n\r\\", 1) != std::string_view::npos) {
      throw std::runtime_error(fmt::format("'{}' is not a list of headers such as <a.h><b.h>", headers));
    }
    lines += fmt::format("#include {}>\n", header);
  }
  return lines;
}

}  // namespace

Catalog::Catalog(Settings settings) : settings_(std::move(settings)), kernel_(settings_) {}

Catalog::~Catalog() = default;

Binary& Catalog::program(const std::string& path) {
  note_other_files();
  const std::string real = lasting_path(path);
  if (const auto known = programs_.find(real); known != programs_.end()) return *known->second;
  std::unique_ptr<Binary> opened =
      make_program(ElfFile::open(real), kernel_.arch(), settings_.root_of_programs());
  return *(programs_[real] = std::move(opened));
}

Binary& Catalog::named(const std::string& name) {
  if (name.starts_with('<')) return compiled(name, "");
  if (name == kernel_word || name.starts_with("kernel<")) return kernel_.image();
  note_other_files();
  const bool is_path = name.find('/') != std::string::npos;
  if (!is_path || file_name_of(name).find(".ko") != std::string::npos) {
    if (Binary* found = kernel_.module(name)) return *found;
  }
  if (name.starts_with('/') && !settings_.program_root.empty() && file_exists(settings_.program_root + name))
    return program(settings_.program_root + name);
  if (is_path) return program(name.starts_with('/') ? settings_.sysroot + name : name);
  if (const std::string path = find_on_path(name, settings_.sysroot); !path.empty()) return program(path);
  if (file_exists(name)) return program(name);
  // A script cannot know that this kernel has the module built in.
  const std::string built_in =
      read_file_or_empty(kernel_.file("/lib/modules/" + kernel_.release() + "/modules.builtin"));
  if (contains(built_in, "/" + name + ".ko")) return kernel_.image();
  throw std::runtime_error("there is no kernel module or program named '" + name + "'");
}

Binary& Catalog::compiled(const std::string& headers, const std::string& code) {
  note_other_files();
  const std::string key = headers + code;
  if (const auto known = programs_.find(key); known != programs_.end()) return *known->second;
  if (const auto failed = failures_.find(key); failed != failures_.end())
    throw std::runtime_error(failed->second);

  const bool for_kernel = headers.starts_with(kernel_word);
  const std::string source = include_lines(headers.substr(for_kernel ? kernel_word.size() : 0)) + code;
  // Kernel headers change only with the kernel, and kbuild takes seconds.
  const CacheEntry entry("headers", for_kernel ? kernel_.image().build_id() + source : "");
  std::optional<Bytes> object = for_kernel ? entry.read() : std::nullopt;
  if (!object) {
    const TemporaryFolder folder;
    const std::string stem = folder.path() + "/types";
    write_file(stem + ".c", source);
    std::vector<std::string> command = {
        "cc", "-g", "-fno-eliminate-unused-debug-types", "-c", stem + ".c", "-o", stem + ".o"};
    if (const Arch& arch = kernel_.arch(); &arch != &Arch::of_this_machine()) {
      // stap-kernel keeps a cross compiler with the kernel's headers.
      command[0] = fmt::format("{}-linux-gnu-gcc", arch.machine);
      const std::vector<std::string> kept =
          expand_glob(kernel_.file("/.parts") + "/../usr/bin/" + command[0] + "-[0-9]*");
      if (!kept.empty()) command[0] = kept[0];
    }
    if (const std::string& root = settings_.root_of_programs(); !root.empty())
      command.push_back("--sysroot=" + root);
    if (for_kernel) {
      write_file(folder.path() + "/Kbuild",
                 "obj-m := types.o\n"
                 "ccflags-y := -g -fno-eliminate-unused-debug-types -w\n");
      command = {"make", "-s", "-C", kernel_.build_tree(), "M=" + folder.path(), "types.o"};
    }
    if (const CommandResult result = run_command(command); !result.succeeded) {
      std::string_view message = result.output;
      if (contains(message, "error: ")) message.remove_prefix(message.find("error: "));
      throw std::runtime_error(failures_[key] =
                                   fmt::format("cannot compile {}: {}", headers, cut(message, '\n').first));
    }
    object = Bytes::of_file(stem + ".o").value_or(Bytes());
    if (for_kernel) entry.write(object->view());
  }
  return *(programs_[key] =
               make_program(std::make_unique<ElfFile>(headers, *object), kernel_.arch(), settings_.sysroot));
}

std::optional<std::int64_t> Catalog::header_constant(const std::string& headers,
                                                     const std::string& expression) {
  try {
    Binary& object =
        compiled(headers, fmt::format("const long long spile_value = (long long)({});\n", expression));
    for (const Symbol& symbol : object.find_symbols("spile_value")) {
      // An address is no constant: it would be filled in by a relocation.
      const std::optional<SectionOffset> place = object.section_offset(symbol.address);
      std::int64_t value = 0;
      const std::string_view bytes = object.bytes_at(symbol.address);
      if (!place || object.section(".rela" + place->section) || bytes.size() < sizeof value) return {};
      std::memcpy(&value, bytes.data(), sizeof value);
      return value;
    }
    return {};
  } catch (const std::runtime_error&) {
    return {};
  }
}

Binary* Catalog::kernel_headers(const std::string& headers) {
  try {
    return &compiled(headers, "");
  } catch (const std::runtime_error&) {
    return nullptr;
  }
}

}  // namespace spile::debuginfo
