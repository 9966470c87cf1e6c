#include <asm/ptrace.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <cstdlib>
#include <set>

#include "platform/arch/arch.hpp"
#include "platform/base/cache.hpp"
#include "platform/base/compression.hpp"
#include "platform/base/hash.hpp"
#include "platform/base/process.hpp"
#include "platform/system/kallsyms.hpp"
#include "platform/system/libraries.hpp"
#include "platform/system/processes.hpp"
#include "testsuite/unit/catch.hpp"

using namespace spile;

namespace {

std::string shell(const std::string& code) {
  const CommandResult result = run_command({"sh", "-ec", code});
  INFO(code << ": " << result.output);
  REQUIRE(result.succeeded);
  return result.output;
}

}  // namespace

TEST_CASE("what the kernel's compressors pack is unpacked, unless it is cut short") {
  const std::string plain = shell("seq 200000");
  for (const char* packer : {"gzip", "xz --check=crc32 --x86 --lzma2", "zstd", "lz4 -l"}) {
    INFO(packer);
    const std::string packed = shell(fmt::format("seq 200000 | {} -c", packer));
    CHECK((decompress(packed) == plain));
    CHECK(!decompress(packed.substr(0, packed.size() / 2)));
  }
  CHECK(!decompress(plain));
  CHECK(!decompress(""));
}

TEST_CASE("the stable hash is XXH3") { CHECK(stable_hash("") == 0x2d06800538d394c2); }

TEST_CASE("a cache entry is found only by its own inputs, and only while it is whole") {
  const TemporaryFolder folder;
  setenv("SYSTEMTAP_DIR", folder.path().c_str(), 1);
  const CacheEntry entry("kind", "inputs");
  entry.write("contents");
  CHECK(entry.read().value_or(Bytes()).view() == "contents");

  const CacheEntry other("kind", "others");
  const std::string path = fmt::format("{}/spile/{}.spile-cache", folder.path(), entry.name());
  replace_file(replaced(path, entry.name(), other.name()), read_file(path), S_IRUSR);
  CHECK(!other.read());
  write_file(path, replaced(read_file(path), "contents", "Contents"));
  CHECK(!entry.read());
}

TEST_CASE("a command gives its output and verdict, or the reason why it cannot start") {
  const CommandResult result = run_command({"sh", "-c", "echo out; echo err >&2; exit 3"});
  CHECK(!result.succeeded);
  CHECK(result.output == "out\nerr\n");
  CHECK_THROWS_WITH(run_command({"/no/such"}), "cannot run '/no/such': No such file or directory");
}

TEST_CASE("lines of kallsyms") {
  const KernelSymbol own = parse_kallsyms_line("ffffffff81000000 T _stext");
  CHECK((own.address == 0xffffffff81000000 && own.name == "_stext" && own.module.empty() && own.is_code &&
         own.is_global));
  const KernelSymbol other = parse_kallsyms_line("ffffffffc0001000 d table\t[nf_tables]");
  CHECK((other.name == "table" && other.module == "nf_tables" && !other.is_code && !other.is_global));
  CHECK(parse_kallsyms_line("The real System.map is in the debug package").address == 0);
}

TEST_CASE("a mapped file keeps a name with spaces after it is deleted") {
  const TemporaryFolder folder;
  const std::string path = real_path(folder.path()) + "/a b-c";
  write_file(path, std::string(3 * 4096UL, 'x'));
  void* start = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE, open_regular_file(path).get(), 8192);
  unlink(path.c_str());
  const std::vector<MappedFile> all = mapped_files(getpid());
  const auto found = std::ranges::find(all, path, &MappedFile::path);
  REQUIRE(found != all.end());
  CHECK(found->start == reinterpret_cast<std::uintptr_t>(start));
  CHECK((found->end - found->start == 4096 && found->offset == 8192 && !found->is_executable));
}

TEST_CASE("a program's libraries are those that the loader finds") {
  std::set<std::string> ours, loaders;
  for (const auto& [name, path] : needed_libraries("/usr/bin/python3", "")) ours.insert(real_path(path));
  const std::string listed = shell("env -u LD_LIBRARY_PATH ldd /usr/bin/python3");
  for (const std::string_view word : split(listed))
    if (word.starts_with('/')) loaders.insert(real_path(std::string(word)));
  CHECK(loaders.size() > 2);
  CHECK(ours == loaders);
}

TEST_CASE("under another root, its own configuration and links count") {
  const TemporaryFolder root;
  shell("cd " + root.path() + R"(
      mkdir -p etc/more odd real; echo 'include more/*.conf' >etc/ld.so.conf; echo '/odd # here' >etc/more/a.conf
      echo 'int f;' | gcc -xc - -shared -nostdlib -Wl,-soname,libodd.so -o real/file; ln -s /real/file odd/libodd.so
      echo 'extern int f; int* g = &f;' | gcc -xc - -shared -nostdlib -xnone real/file -o user)");
  CHECK(needed_libraries("/user", "", root.path()) ==
        std::map<std::string, std::string>{{"libodd.so", "/odd/libodd.so"}});
  CHECK(resolve_in_root(root.path(), "/odd/libodd.so") == root.path() + "/real/file");
}

TEST_CASE("the saved registers lie where the kernel's header has them") {
  const std::map<std::string, std::size_t> in_header{
      {"ax", offsetof(pt_regs, rax)},          {"bx", offsetof(pt_regs, rbx)},
      {"cx", offsetof(pt_regs, rcx)},          {"dx", offsetof(pt_regs, rdx)},
      {"si", offsetof(pt_regs, rsi)},          {"di", offsetof(pt_regs, rdi)},
      {"bp", offsetof(pt_regs, rbp)},          {"sp", offsetof(pt_regs, rsp)},
      {"ip", offsetof(pt_regs, rip)},          {"r8", offsetof(pt_regs, r8)},
      {"r9", offsetof(pt_regs, r9)},           {"r10", offsetof(pt_regs, r10)},
      {"r11", offsetof(pt_regs, r11)},         {"r12", offsetof(pt_regs, r12)},
      {"r13", offsetof(pt_regs, r13)},         {"r14", offsetof(pt_regs, r14)},
      {"r15", offsetof(pt_regs, r15)},         {"cs", offsetof(pt_regs, cs)},
      {"ss", offsetof(pt_regs, ss)},           {"flags", offsetof(pt_regs, eflags)},
      {"orig_ax", offsetof(pt_regs, orig_rax)}};
  std::map<std::string, std::size_t> ours;
  for (const Arch::SavedRegister& saved : Arch::named("x86_64").registers) ours[saved.name] = saved.offset;
  CHECK(ours == in_header);
}
