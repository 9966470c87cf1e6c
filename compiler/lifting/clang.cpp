#include "compiler/lifting/clang.hpp"

#include <fmt/format.h>
#include <llvm/Config/llvm-config.h>

#include <algorithm>
#include <filesystem>

#include "platform/base/cache.hpp"
#include "platform/base/embedded.hpp"
#include "platform/base/hash.hpp"
#include "platform/base/process.hpp"
#include "platform/base/progress.hpp"
#include "platform/base/text.hpp"

extern "C" const spile::EmbeddedFile spile_lifting_headers[];

namespace spile::lifting {
namespace {

namespace fs = std::filesystem;

// A precompiled header records the paths of its sources. Under this name, each run's folder has the same
// path.
const std::string here = "/proc/self/cwd";
constexpr std::string_view error_mark = "error: ";

std::vector<std::string> command_for(const KernelHeaders& headers) {
  // stap can read the bitcode of its own LLVM, and this clang's options are known.
  const std::string name = fmt::format("clang-{}", LLVM_VERSION_MAJOR), program = find_on_path(name);
  if (program.empty()) refuse(fmt::format("runs on BPF only if {} is installed", name));
  std::vector<std::string> command{
      fs::absolute(program), "-I" + here, "-w", "-fno-color-diagnostics", "-gline-tables-only",
      "-fdebug-compilation-dir=.",
      // The code should stay as small and as plain as it was written, and an endless loop should stay one.
      "-O2", "-fno-builtin", "-fno-jump-tables", "-fno-unroll-loops", "-fno-vectorize", "-fno-slp-vectorize",
      "-fno-finite-loops",
      // Without checks of its own, clang takes for granted that no divisor is 0 and no index is out of
      // bounds.
      "-fsanitize=array-bounds,integer-divide-by-zero", "-fsanitize-trap=all"};
  // Every function is inlined. No two lines share an instruction, so that an error can name the right one.
  // And no loop becomes a formula, which would need integers of over 64 bits.
  for (const char* option :
       {"-inline-threshold=1000000", "-inlinehint-threshold=1000000", "-inlinecold-threshold=1000000",
        "-inline-cold-callsite-threshold=1000000", "-ubsan-unique-traps", "-sink-common-insts=false",
        "-hoist-common-insts=false", "-replexitval=never"})
    command.insert(command.end(), {"-mllvm", option});
  command.insert(command.end(), headers.flags.begin(), headers.flags.end());
  return command;
}

std::size_t count_errors(std::string_view output) {
  return std::ranges::count_if(split(output, "\n"),
                               [](std::string_view line) { return contains(line, error_mark); });
}

class Workshop {
 public:
  Workshop(std::vector<std::string> command, std::string setup)
      : command_(std::move(command)), setup_(std::move(setup)) {
    for (const EmbeddedFile* file = spile_lifting_headers; file->name != nullptr; ++file) {
      fs::create_directories(folder_of(path(file->name)));
      write_file(path(file->name), file->bytes());
    }
  }

  // The output is the bitcode, or else clang's messages.
  [[nodiscard]] CommandResult compile(const std::string& prelude, const std::string& script) const {
    write_file(path("prelude.h"), prelude);
    write_file(path("script.c"), script);
    const CacheEntry entry("c-headers", setup_ + prelude);
    if (const std::optional<Bytes> cached = entry.read()) {
      write_file(path("prelude.pch"), cached->view());
    } else {
      const Progress progress("reading the kernel's headers");
      if (CommandResult result = run({"-x", "c-header", here + "/prelude.h", "-o", "prelude.pch"});
          !result.succeeded)
        return result;
      entry.write(read_file(path("prelude.pch")));
    }
    // Its sources have been written anew, and so seem to have changed.
    const CommandResult result = run({"-include-pch", "prelude.pch", "-Xclang", "-fno-validate-pch",
                                      "-emit-llvm", "-c", "script.c", "-o", "script.bc"});
    return result.succeeded ? CommandResult{true, read_file(path("script.bc"))} : result;
  }

 private:
  [[nodiscard]] std::string path(const std::string& name) const { return folder_.path() + "/" + name; }

  [[nodiscard]] CommandResult run(const std::vector<std::string>& arguments) const {
    std::vector<std::string> command{"/usr/bin/env", "-C", folder_.path()};
    for (const auto* words : {&command_, &arguments})
      command.insert(command.end(), words->begin(), words->end());
    return run_command(command);
  }

  TemporaryFolder folder_;
  std::vector<std::string> command_;
  std::string setup_;
};

// As for a module, C that does not compile is tried again with the names that older kernels had.
CommandResult compile_either_way(const Workshop& workshop, const CSource& source,
                                 const KernelHeaders& headers) {
  const std::string usual = headers.configuration + source.definitions +
                            "#include \"runtime/embedded/lifted/prelude.h\"\n" + headers.checks;
  CommandResult first = workshop.compile(usual + source.includes, source.script);
  if (first.succeeded) return first;
  CommandResult second = workshop.compile(
      usual + "#include \"runtime/embedded/former_names.h\"\n" + source.includes, source.script);
  return second.succeeded || count_errors(second.output) < count_errors(first.output) ? std::move(second)
                                                                                      : std::move(first);
}

[[noreturn]] void refuse_for_errors(std::string_view output) {
  const std::vector<std::string_view> lines = split(output, "\n");
  const auto first =
      std::ranges::find_if(lines, [](std::string_view line) { return contains(line, error_mark); });
  refuse(
      fmt::format("clang cannot compile: {}", first != lines.end() ? *first : "it ended without a message"));
}

}  // namespace

std::string compile_to_bitcode(const CSource& source, const KernelHeaders& headers) {
  const std::vector<std::string> command = command_for(headers);
  std::string setup = fmt::format("{} {} {}", fmt::join(command, " "), headers.version,
                                  fs::last_write_time(command[0]).time_since_epoch().count());
  for (const EmbeddedFile* file = spile_lifting_headers; file->name != nullptr; ++file)
    setup += fmt::format(" {:x}", stable_hash(file->bytes()));

  // An entry's first byte says whether bitcode or messages follow.
  const CacheEntry entry("c-bitcode", setup + headers.checks + source.definitions + source.script);
  CommandResult result;
  if (const std::optional<Bytes> cached = source.includes_own_files ? std::nullopt : entry.read()) {
    result = {cached->view().starts_with('+'), std::string(cached->view().substr(1))};
  } else {
    result = compile_either_way(Workshop(command, setup), source, headers);
    // Only a mistake in the C comes again for certain. A full disk or a killed clang is an error of another
    // kind.
    const bool is_lasting = result.succeeded || contains(result.output, " generated.");
    if (is_lasting && !source.includes_own_files) entry.write((result.succeeded ? "+" : "-") + result.output);
  }
  if (!result.succeeded) refuse_for_errors(result.output);
  return result.output;
}

}  // namespace spile::lifting
