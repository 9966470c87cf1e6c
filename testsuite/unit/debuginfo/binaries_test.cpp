// Finding debug files, and kernels.
#include <fmt/core.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <random>

#include "compiler/target/access.hpp"
#include "platform/system/kernel_files.hpp"
#include "testsuite/unit/debuginfo/workshop.hpp"

using namespace spile;
using namespace spile::test;
using debuginfo::Binary;
using debuginfo::Catalog;
namespace fs = std::filesystem;

namespace {

std::string listing(const std::string& program, const std::string& sysroot = {}) {
  Catalog catalog({.sysroot = sysroot});
  Binary& binary = catalog.program(fs::path(scratch()) / program);
  if (!binary.has_dwarf()) return binary.missing_dwarf_advice();
  std::string text;
  for (const debuginfo::Function& function : binary.functions({"*", "values.c"})) {
    text += fmt::format("\n{}@{}:{}", function.name, function.file, function.line);
    for (const std::string& variable : target::list_variables(*binary.scope_at_entry(function)))
      text += " " + variable;
  }
  return text;
}

// Those with a debug package.
std::vector<std::string> releases() {
  std::vector<std::string> found;
  for (const std::string& release : kernel_releases())
    if (fs::exists(kernel_file(release, "/usr/lib/debug/lib/modules/" + release))) found.push_back(release);
  REQUIRE(!found.empty());
  return found;
}

std::string layout(const debuginfo::CType& type) {
  std::string text;
  for (const debuginfo::Member& member : type.stripped().body().members) {
    text +=
        fmt::format("{} {} {} {}\n", member.name, member.bit_offset, member.bit_size, member.type->size());
  }
  return text;
}

}  // namespace

TEST_CASE("every way to store DWARF gives one listing") {
  const std::string whole = built("gcc -O2");
  const std::string expected = listing(whole);
  REQUIRE_THAT(expected, Catch::Matchers::ContainsSubstring("$r:struct record* $t:struct tight* $index:int"));
  const std::string id = Catalog().program(whole).build_id();
  shell(fmt::format(
      "objcopy --only-keep-debug {0} kept.debug && strip -o bare {0} && readelf -n bare | grep -q {1}", whole,
      id));

  shell("objcopy --add-gnu-debuglink=kept.debug bare linked");
  CHECK(listing("linked") == expected);
  shell(fmt::format("install -D kept.debug root/usr/lib/debug/.build-id/{}/{}.debug", id.substr(0, 2),
                    id.substr(2)));
  CHECK(listing("bare", scratch() + "/root") == expected);
  shell(fmt::format("objcopy --compress-debug-sections {} packed", whole));
  CHECK(listing("packed") == expected);
  shell(fmt::format(
      "cp {0} one && cp {0} two && dwz -m shared.debug one two && readelf -S one | grep -q gnu_debugalt",
      whole));
  CHECK(listing("one") == expected);
  CHECK(listing(built("gcc -O2 -gsplit-dwarf")) == expected);
  CHECK(listing(built("gcc -O2 -gdwarf-4")) == expected);
  CHECK(listing(built("gcc -O2 -gdwarf-4 -fdebug-types-section")) == expected);

  shell(fmt::format("install -D kept.debug server/buildid/{}/debuginfo", id));
  setenv("DEBUGINFOD_CACHE_PATH", (scratch() + "/downloads").c_str(), 1);
  setenv("DEBUGINFOD_URLS", ("file://" + scratch() + "/server").c_str(), 1);
  CHECK(listing("bare") == expected);
  unsetenv("DEBUGINFOD_URLS");

  shell(fmt::format("objcopy --only-keep-debug {} kept.debug", built("gcc -O0")));
  CHECK_THAT(listing("linked"), Catch::Matchers::ContainsSubstring("/kept.debug (wrong build id)") &&
                                    Catch::Matchers::ContainsSubstring("/usr/lib/debug/.build-id/"));
}

TEST_CASE("without DWARF, symbols still find functions") {
  const std::string program = built("g++ -O0", "classes.cpp");
  shell(
      fmt::format("strip -g -o symbols {0} && strip -o tiny {0} && xz -k symbols && "
                  "objcopy --add-section .gnu_debugdata=symbols.xz tiny",
                  program));
  Catalog catalog;
  const debuginfo::Address entry = catalog.program(program).functions({"walk"}).at(0).entry;
  for (const char* name : {"/symbols", "/tiny"}) {
    CHECK(catalog.program(scratch() + name).functions({"zoo::Dog::walk"}).at(0).entry == entry);
  }
}

TEST_CASE("damaged files give errors or fewer answers, and no crash") {
  std::ifstream input(built("gcc -O2"), std::ios::binary);
  const std::string whole(std::istreambuf_iterator<char>(input), {});
  Catalog catalog;
  const std::size_t start = whole.find(catalog.program(built("gcc -O2")).section(".debug_info")->bytes);
  const std::string expected = listing(built("gcc -O2"));
  std::mt19937 random(1);
  int changed = 0;
  for (int round = 0; round < 300; ++round) {
    std::string damaged = whole;
    for (int i = 0; i < 8; ++i)
      damaged[start + random() % (whole.size() - start)] = static_cast<char>(random());
    std::ofstream(scratch() + "/damaged", std::ios::binary) << damaged;
    try {
      changed += listing("damaged") != expected ? 1 : 0;
    } catch (const std::runtime_error&) {
      ++changed;
    }
  }
  CHECK(changed > 100);
  CHECK_THROWS_WITH(listing(programs + "values.c"), Catch::Matchers::EndsWith("is not an ELF file"));
}

TEST_CASE("the index survives a damaged cache and the lack of one") {
  const auto malloc_line = [] {
    return Catalog().program("/lib/x86_64-linux-gnu/libc.so.6").functions({"malloc"}).at(0).line;
  };
  const std::string cache = scratch() + "/own-cache";
  setenv("SYSTEMTAP_DIR", cache.c_str(), 1);
  const int line = malloc_line();
  REQUIRE(line > 0);
  const fs::path index = fs::directory_iterator(cache + "/spile")->path();
  const auto size = fs::file_size(index);
  CHECK(malloc_line() == line);
  fs::resize_file(index, size / 2);
  CHECK(malloc_line() == line);
  CHECK(fs::file_size(index) == size);
  setenv("SYSTEMTAP_DIR", "/dev/null/cache", 1);
  CHECK(malloc_line() == line);
  setenv("SYSTEMTAP_DIR", scratch().c_str(), 1);
}

TEST_CASE("runs that fill one cache at once all get the right answer") {
  setenv("SYSTEMTAP_DIR", (scratch() + "/busy-cache").c_str(), 1);
  const auto size_of_file = [] {
    return Catalog().program("/lib/x86_64-linux-gnu/libc.so.6").find_type("struct _IO_FILE")->size();
  };
  const pid_t other = fork();
  if (other == 0) _exit(size_of_file() == sizeof(FILE) ? 0 : 1);
  CHECK(size_of_file() == sizeof(FILE));
  int status = 1;
  waitpid(other, &status, 0);
  CHECK(status == 0);
  CHECK(size_of_file() == sizeof(FILE));
  setenv("SYSTEMTAP_DIR", scratch().c_str(), 1);
}

TEST_CASE("user headers give types and constants") {
  Catalog catalog;
  const target::Context context{catalog};
  const auto type =
      std::get<target::Pointee>(target::find_type(context, "timeval", "no_such_module:<sys/time.h>"));
  CHECK(type.space == ir::Space::user);
  CHECK(type.type->body().members.at(1).bit_offset == 8 * offsetof(timeval, tv_usec));
  CHECK(
      std::get<target::Pointee>(target::find_type(context, "unsigned short", "<sys/time.h>")).type->size() ==
      2);
  CHECK(std::get<std::int64_t>(target::constant(context, "ENOENT", "<stdio.h><errno.h>")) == ENOENT);
  CHECK_THAT(std::get<target::Error>(target::find_type(context, "x", "<no/such.h>")).message,
             Catch::Matchers::ContainsSubstring("no/such.h: No such file"));
  CHECK_THAT(std::get<target::Error>(target::find_type(context, "x", "<a.h\n#error>")).message,
             Catch::Matchers::ContainsSubstring("not a list of headers"));
}

TEST_CASE("a kernel's DWARF, its symbol map and the BTF in its boot image agree") {
  const std::string release = GENERATE(from_range(releases()));
  INFO(release);
  shell(fmt::format("mkdir -p plain/boot && ln -sf {} plain/boot/",
                    kernel_file(release, "/boot/vmlinuz-" + release)));
  const Arch& arch = Arch::of_release(release, Arch::of_this_machine());
  Catalog full({release, "", &arch});
  Catalog plain({release, scratch() + "/plain", &arch});
  Binary& dwarf = full.kernel().image();
  Binary& btf = plain.kernel().image();
  REQUIRE(dwarf.has_dwarf());
  CHECK_THAT(btf.missing_dwarf_advice(),
             Catch::Matchers::ContainsSubstring("linux-image-" + release + "-dbg"));
  CHECK(btf.build_id() == dwarf.build_id());

  const debuginfo::Function read = dwarf.functions({"vfs_read"}).at(0);
  CHECK(read.file == "fs/read_write.c");
  shell(fmt::format("grep -qs '^{:x} T vfs_read$' {} {}", read.entry,
                    kernel_file(release, "/usr/lib/debug/boot/System.map-" + release),
                    kernel_file(release, "/usr/lib/debug/lib/modules/" + release + "/System.map")));
  const debuginfo::ScopePtr scope = dwarf.scope_at_entry(read);
  CHECK(layout(*scope->find("file")->type->target) == layout(*btf.find_type("file")));

  for (const char* name :
       {"vfs_read", "vfs_write", "tcp_sendmsg", "do_mmap", "try_to_wake_up", "__alloc_skb"}) {
    const debuginfo::ScopePtr from_btf = btf.scope_at_entry(btf.functions({name}).at(0));
    const debuginfo::ScopePtr from_dwarf = dwarf.scope_at_entry(dwarf.functions({name}).at(0));
    REQUIRE(!from_btf->contents().variables.empty());
    CHECK(target::list_variables(*from_dwarf).size() >= from_btf->contents().variables.size());
    for (const debuginfo::Variable& parameter : from_btf->contents().variables) {
      INFO(name << " " << parameter.name);
      const debuginfo::Piece piece = from_dwarf->find(parameter.name)->location.pieces.at(0);
      CHECK(piece.kind == parameter.location.pieces[0].kind);
      CHECK(piece.expression.terms.at(0) == parameter.location.pieces[0].expression.terms.at(0));
    }
  }

  CHECK(btf.tracepoint("sched_switch")->parameters.at(1).name == "prev");
  CHECK(dwarf.tracepoint_system("sched_switch") == "sched");
  CHECK(btf.find_enumerator("TCP_LISTEN") == 10);
  CHECK(dwarf.relocatable(read.entry)->base == "_stext");
  // Linux 6.15 stopped linking per-CPU variables at 0, so that they now move with the kernel.
  const bool is_old = strverscmp(release.c_str(), "6.15") < 0 && &arch == &Arch::named("x86_64");
  CHECK(dwarf.relocatable(dwarf.find_symbols("runqueues").at(0).address).has_value() == !is_old);

  // Each call has a second, nested DWARF entry for the part that GCC split off and inlined again.
  const std::vector<debuginfo::Function> copies = dwarf.functions({"____napi_schedule"});
  REQUIRE(!copies.empty());
  for (const debuginfo::Function& copy : copies) CHECK(copy.call_line != copy.line);

  Binary& module = *full.kernel().module("binfmt-misc");
  const debuginfo::Function load = module.functions({"load_misc_binary"}).at(0);
  const ir::Address place = module.relocatable(load.entry).value();
  CHECK(target::list_variables(*module.scope_at_entry(load)).at(0) == "$bprm:struct linux_binprm*");
  shell(
      fmt::format("objdump -t {}/kernel/fs/binfmt_misc.ko | grep -q '^{:016x} .* "
                  "{}.* load_misc_binary$'",
                  kernel_file(release, "/usr/lib/debug/lib/modules/" + release), place.offset, place.base));
  CHECK(module.find_type(release.starts_with("6.") ? "Node" : "binfmt_misc_entry") != nullptr);
}
