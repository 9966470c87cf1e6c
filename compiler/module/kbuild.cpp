#include "compiler/module/kbuild.hpp"

#include <fmt/core.h>
#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <optional>

#include "platform/base/cache.hpp"
#include "platform/base/embedded.hpp"
#include "platform/base/files.hpp"
#include "platform/base/process.hpp"
#include "platform/base/text.hpp"
#include "platform/bundle/module.h"

extern "C" const spile::EmbeddedFile spile_module_sources[];

namespace spile::module {
namespace {

namespace fs = std::filesystem;
using Files = std::map<std::string, std::string>;  // by path within the folder

constexpr std::string_view name = SPILE_MODULE_NAME;
constexpr std::string_view folder_mark = "@SPILE_FOLDER@";
constexpr const char* empty_script =
    "#include \"runtime/module/script.h\"\nconst struct spile_script spile_script;\n";

Files runtime_sources() {
  Files files;
  for (const EmbeddedFile* file = spile_module_sources; file->name != nullptr; ++file)
    files[file->name] = file->bytes();
  files["Kbuild"] = fmt::format("NAME := {}\n{}", name, files.at("runtime/module/Kbuild"));
  return files;
}

std::string pack(const Files& files) {
  std::string bytes;
  for (const auto& [path, contents] : files)
    bytes += fmt::format("{} {}\n{}", contents.size(), path, contents);
  return bytes;
}

Files unpack(std::string_view bytes) {
  Files files;
  while (!bytes.empty()) {
    const std::size_t space = bytes.find(' '), start = bytes.find('\n') + 1;
    const std::size_t size = std::stoul(std::string(bytes.substr(0, space)));
    files[std::string(bytes.substr(space + 1, start - space - 2))] = bytes.substr(start, size);
    bytes = bytes.substr(start + size);
  }
  return files;
}

class Workshop {
 public:
  explicit Workshop(const BuildOptions& options) : options_(options), folder_(options.folder) {
    // kbuild puts it into shell commands as it is.
    if (options.folder.find_first_of(" \t\n\"'`$\\#:;&|<>()*?%=,") != std::string::npos)
      throw std::runtime_error("kbuild cannot work in '" + options.folder + "'; choose another TMPDIR");
  }

  [[nodiscard]] std::string read(const std::string& path) const { return read_file(folder_ / path); }

  void write(const Files& files) const {
    for (const auto& [path, contents] : files) {
      fs::create_directories((folder_ / path).parent_path());
      const bool is_verbatim = path.ends_with(".o") || path.ends_with(".ko") || path == "script.c";
      write_file(folder_ / path, is_verbatim ? contents : replaced(contents, folder_mark, options_.folder));
    }
  }

  [[nodiscard]] Files collect() const {
    Files files;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_)) {
      const std::string path = entry.path().lexically_relative(folder_);
      if (!entry.is_regular_file() || path.ends_with(".ko") || path == fmt::format("{}.o", name)) continue;
      files[path] = path.ends_with(".o") ? read(path) : replaced(read(path), options_.folder, folder_mark);
    }
    return files;
  }

  // Gives whether it succeeded, and adds what it said to output().
  bool run(const std::vector<std::string>& command) {
    const CommandResult result = run_command(command);
    output_ += replaced(result.output, options_.folder + "/", "");
    return result.succeeded;
  }

  bool make() {
    std::vector<std::string> command{"make",
                                     "-s",
                                     "-j2",
                                     "-C",
                                     options_.build_tree,
                                     "M=" + options_.folder,
                                     "CONFIG_DEBUG_INFO_BTF_MODULES=",
                                     "modules"};
    // A kernel from stap-kernel's cache overrides these with a compiler of its own.
    if (const Arch& arch = *options_.arch; &arch != &Arch::of_this_machine()) {
      command.insert(command.end(), {fmt::format("ARCH={}", arch.kernel.source_folder),
                                     fmt::format("CROSS_COMPILE={}-linux-gnu-", arch.machine)});
    }
    command.insert(command.end(), options_.make_arguments.begin(), options_.make_arguments.end());
    return run(command);
  }

  // The command with which kbuild made a file, or "" if it kept no record.
  [[nodiscard]] std::string command_for(const std::string& product) const {
    const std::string record = "." + product + ".cmd";
    if (!fs::exists(folder_ / record)) return "";
    const std::string text = read(record);
    const std::size_t start = text.find(":=") + 2;
    return replaced(replaced(text.substr(start, text.find('\n') - start), "$$", "$"), "$(pound)", "#");
  }

  // Until Linux 6.13, kbuild works in its own folder and names ours.
  bool remake(const std::string& product) {
    const std::string command = command_for(product);
    const bool names_folder = command.find(options_.folder) != std::string::npos;
    // objtool takes the architecture from make's environment.
    return run({"sh", "-ec",
                fmt::format("export SRCARCH={}; cd \"$0\"; {}", options_.arch->kernel.source_folder, command),
                names_folder ? options_.build_tree : options_.folder});
  }

  std::string take_output() { return std::exchange(output_, {}); }

 private:
  const BuildOptions& options_;
  fs::path folder_;
  std::string output_;
};

// Headers of one release can be installed anew, with other contents.
std::string describe_kernel(const BuildOptions& options) {
  const fs::path exports = fs::path(options.build_tree) / "Module.symvers";
  if (!fs::exists(exports)) {
    throw std::runtime_error(fmt::format("a kernel module needs the kernel's headers, and {} is missing; {}",
                                         exports.string(), options.how_to_get_headers));
  }
  return fmt::format("{} {} {} {} {}", options.release, fs::canonical(exports).string(),
                     fs::file_size(exports), fs::last_write_time(exports).time_since_epoch().count(),
                     fmt::join(options.make_arguments, " "));
}

void prepare_runtime(Workshop& workshop, const CacheEntry& entry, const BuildOptions& options) {
  if (const std::optional<Bytes> cached = entry.read()) return workshop.write(unpack(cached->view()));
  workshop.write(runtime_sources());
  workshop.write({{"script.c", empty_script}});
  if (!workshop.make()) {
    throw std::runtime_error(fmt::format("cannot build the module's runtime for kernel {}:\n{}",
                                         options.release, workshop.take_output()));
  }
  workshop.take_output();
  entry.write(pack(workshop.collect()));
}

// modpost lists the kernel's symbols that the module uses in a C file, which is slow to compile.
bool remake_symbol_list(Workshop& workshop, const std::string& runtime) {
  const std::string list = fmt::format("{}.mod.c", name), object = fmt::format("{}.mod.o", name);
  const std::string before = workshop.read(list);
  if (!workshop.remake("Module.symvers")) return false;
  if (workshop.read(list) == before) return true;
  const CacheEntry entry("module-symbols", runtime + workshop.read(list));
  if (const std::optional<Bytes> cached = entry.read()) {
    workshop.write(unpack(cached->view()));
    return true;
  }
  if (!workshop.remake(object)) return false;
  entry.write(pack({{object, workshop.read(object)}}));
  return true;
}

bool build_script(Workshop& workshop, const std::string& runtime) {
  const std::string whole = fmt::format("{}.o", name), module = fmt::format("{}.ko", name);
  for (const std::string& product :
       {whole, module, fmt::format("{}.mod.o", name), std::string("Module.symvers")}) {
    if (workshop.command_for(product).empty()) return workshop.make();
  }
  return workshop.remake("script.o") && workshop.remake(whole) && remake_symbol_list(workshop, runtime) &&
         workshop.remake(module);
}

std::size_t count_errors(std::string_view output) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = output.find("error: ", at)) != std::string_view::npos; ++at) ++count;
  return count;
}

// Gives the messages of the try that came closer, if neither builds.
std::optional<std::string> build_either_way(Workshop& workshop, const std::string& runtime,
                                            const std::string& source) {
  workshop.write({{"script.c", source}});
  if (build_script(workshop, runtime)) return std::nullopt;
  std::string first = workshop.take_output();
  const std::string usual = "#include \"runtime/module/embedded.h\"\n";
  // The source leaves an empty line for this, so that no line changes its number.
  const std::string wider =
      replaced(source, usual + "\n", usual + "#include \"runtime/embedded/former_names.h\"\n");
  if (wider == source || count_errors(first) == 0) return first;
  workshop.write({{"script.c", wider}});
  if (build_script(workshop, runtime)) return std::nullopt;
  const std::string second = workshop.take_output();
  return count_errors(second) < count_errors(first) ? second : first;
}

std::string explained(std::string output) {
  if (output.find("undefined!") != std::string::npos)
    output += "Embedded C can name only the symbols that the kernel exports to modules.\n";
  return replaced(std::move(output), name, "script");
}

}  // namespace

Built build_module(const std::string& source, const BuildOptions& options) {
  const CacheEntry runtime("module-runtime", describe_kernel(options) + pack(runtime_sources()));
  const CacheEntry finished("module", runtime.name() + source);
  if (const std::optional<Bytes> cached = options.uses_cached_module ? finished.read() : std::nullopt) {
    Files files = unpack(cached->view());
    return {files["code"], files["warnings"]};
  }

  Workshop workshop(options);
  prepare_runtime(workshop, runtime, options);
  if (const auto failure = build_either_way(workshop, runtime.name(), source))
    throw CompileError(explained(*failure));
  Built built{workshop.read(fmt::format("{}.ko", name)), explained(workshop.take_output())};
  if (options.uses_cached_module) finished.write(pack({{"code", built.code}, {"warnings", built.warnings}}));
  return built;
}

std::string sign_module(const std::string& code, const SigningKey& key, const BuildOptions& options) {
  Workshop workshop(options);
  workshop.write({{"signed.ko", code}});
  if (!workshop.run({options.build_tree + "/scripts/sign-file", "sha256", key.private_key, key.certificate,
                     options.folder + "/signed.ko"})) {
    throw std::runtime_error(fmt::format("cannot sign the module with the key {} and the certificate {}:\n{}",
                                         key.private_key, key.certificate, workshop.take_output()));
  }
  return workshop.read("signed.ko");
}

}  // namespace spile::module
