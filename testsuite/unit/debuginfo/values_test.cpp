// The expected values are those in the programs' source, and the texts are as SystemTap prints them.
#include <bit>

#include "testsuite/unit/debuginfo/debugger.hpp"
#include "testsuite/unit/debuginfo/workshop.hpp"

using namespace spile;
using namespace spile::test;
using Lines = std::vector<std::string>;

namespace {

struct Subject {
  explicit Subject(const std::string& compiler, const std::string& source = "values.c")
      : binary(catalog.program(built(compiler, source))) {}

  Lines on_entry(const std::string& name, const Lines& expressions) {
    Lines lines;
    for (const debuginfo::Function& function : binary.functions({name})) {
      const Lines more = observe(catalog, *binary.scope_at_entry(function), function.entry, expressions);
      lines.insert(lines.end(), more.begin(), more.end());
    }
    return lines;
  }

  Lines on_return(const std::string& name, const Lines& expressions) {
    const debuginfo::Function function = binary.functions({name}).at(0);
    return observe(catalog, *binary.scope_at_return(function), function.entry, expressions);
  }

  Lines at_line(const std::string& mark, const Lines& expressions) {
    const int line = line_marked(mark);
    Lines lines;
    for (const debuginfo::CodeLine& each : binary.statements({"*", "values.c", line})) {
      if (each.line != line) continue;
      const Lines more = observe(catalog, *binary.scope_at(each.function, each.address, each.view),
                                 each.address, expressions);
      lines.insert(lines.end(), more.begin(), more.end());
    }
    return lines;
  }

  debuginfo::ScopePtr scope(const std::string& name) {
    return binary.scope_at_entry(binary.functions({name}).at(0));
  }

  debuginfo::Catalog catalog;
  debuginfo::Binary& binary;
};

}  // namespace

TEST_CASE("values are right with each compiler, level and version of DWARF") {
  const std::string compiler = GENERATE(
      "gcc -O0", "gcc -O2", "clang-19 -O0", "clang-19 -O2", "gcc -O2 -gdwarf-4 -no-pie -fno-pie",
      "clang-19 -O2 -gdwarf-4", "gcc -O2 -gsplit-dwarf", "clang-19 -O2 -gsplit-dwarf", "gcc -O2 -flto",
      "gcc -O2 -fcf-protection -pg -mfentry -mnop-mcount -gno-record-gcc-switches -no-pie -fno-pie");
  INFO(compiler);
  Subject subject(compiler);

  CHECK(subject.on_entry("look", {"$r->a", "$r->uc", "$r->sh", "$r->t", "$r->col", "$r->str[1]", "$index"}) ==
        Lines{"-1 200 -4 1 -1 116 2"});
  CHECK(subject.on_entry("look", {"$r->grid[1][0]", "$r->grid[1][N]", "$r->ins[1]->x", "$r[0]->pin->x",
                                  "$r->u->b[0]", "$r->q"}) == Lines{"4 6 3 7 65 9"});
  CHECK(subject.on_entry("look", {"$r->bits", "$r->more_bits", "$t->low", "$t->wide", "$t->real"}) ==
        Lines{"-2 17 5 -1234567890123456789 " + std::to_string(std::bit_cast<std::int64_t>(1.5))});
  CHECK(subject.on_entry("look", {"$global_pair->x", "$file_static", "$r->nul[0]", "$r->in", "&$r->bits"}) ==
        Lines{"7 -4 fault error error"});

  CHECK(subject.on_entry("many", {"$d", "$a", "$s->first", "$s->second", "$s->third", "$big->words[2]", "$c",
                                  "$e", "$f", "$g"}) == Lines{"error -3 4 -5 6 7 8 9 10 -11"});
  CHECK(subject.on_entry("address_taken", {"$kept"}) == Lines{"20"});
  CHECK(subject.at_line("stored", {"$local[0]", "$local[1]"}) == Lines{"21 22"});
  CHECK(subject.at_line("forgotten", {"$a"}) == Lines{"100", "101", "102"});
  CHECK(subject.on_entry("use_pair", {"$constant"}) == Lines{"12", "-13"});
  CHECK(subject.on_return("steps", {"$return", "$$return", "$$return$"}) ==
        Lines{"31 return=0x1f return=31"});
}

TEST_CASE("statements that share an address each see their own values") {
  Subject subject(GENERATE("gcc -O0", "gcc -O2", "gcc -O2 -gdwarf-4 -no-pie -fno-pie"));
  CHECK(subject.at_line("first step", {"$x"}) == Lines{"11"});
  CHECK(subject.at_line("second step", {"$x"}) == Lines{"33"});
  CHECK(subject.at_line("third step", {"$x"}) == Lines{"31"});
}

TEST_CASE("statics are found by their file after link-time optimization") {
  Subject subject("gcc -O2 -flto");
  CHECK(subject.binary.find_global("file_static", "values.c").value().location.is_available());
  CHECK(!subject.binary.find_global("file_static", "other.c"));
}

TEST_CASE("only unoptimized functions have a prologue, after which parameters are in memory") {
  const std::string compiler = GENERATE("gcc", "clang-19");
  Subject optimized(compiler + " -O2");
  CHECK(!optimized.binary.prologue_end(optimized.binary.functions({"address_taken"}).at(0)));
  Subject plain(compiler + " -O0");
  const debuginfo::Function many = plain.binary.functions({"many"}).at(0);
  const debuginfo::Address after = plain.binary.prologue_end(many).value();
  CHECK(observe(plain.catalog, *plain.binary.scope_at(many, after), after, {"$d", "$a", "$s->third"}) ==
        Lines{std::to_string(std::bit_cast<std::int64_t>(3.0)) + " -3 6"});
}

TEST_CASE("a pointer that was optimized away still leads to its pieces") {
  Subject subject("gcc -O2");
  CHECK(subject.on_entry("use_pair", {"$p", "$p->x", "$p->c", "$p$"}) ==
        Lines(2, "error 30 107 {.x=30, .c='k'}"));
}

TEST_CASE("a struct comes back in two registers") {
  CHECK(Subject("gcc -O0").on_return("make", {"$return$"}) == Lines{"{.first=1, .second=-2, .third=3}"});
}

TEST_CASE("values print as in SystemTap") {
  Subject subject("gcc -O0");
  const auto without_pointer = [](std::string text) {
    const std::size_t start = text.find(".pin=0x") + 5;
    return text.erase(start, text.find(',', start) - start);
  };
  const std::string start = R"({.a=-1, .uc='\310', .sh=-4, .t=1, .col=-1, .str="it's\n\"x\\", .nul=0x0, )";
  CHECK(without_pointer(subject.on_entry("look", {"$r$"}).at(0)) ==
        start +
            ".name=[...], .grid=[...], .in={...}, .ins=[...], .pin=, .u={...}, <class>={...}, .bits=-2, "
            ".more_bits=17}");
  CHECK(without_pointer(subject.on_entry("look", {"$r$$"}).at(0)) ==
        start + R"(.name="name", .grid=[1, ...], .in={.x=1, .c='a'}, .ins=[{.x=2, .c='b'}, ...], .pin=, )"
                R"(.u={.i=65, .b="A"}, <class>={.p=8, .q=9}, .bits=-2, .more_bits=17})");
  CHECK(subject.on_entry("look", {"$r->ins$", "$r->pin$", "$r[99999999999999]$"}) ==
        Lines{"[{...}, ...] {.x=7, .c='z'} ERROR"});
  CHECK(subject.on_entry("many", {"$$parms"}) ==
        Lines{"d=? a=0xfffffffffffffffd s={...} big={...} c=0x8 e=0x9 f=0xa g=0xfffffffffffffff5"});
  CHECK(subject.at_line("stored", {"$$locals", "$$locals$"}) == Lines{"local=[...] local=[21, ...]"});
  CHECK(target::list_variables(*subject.scope("use_pair")) ==
        Lines{"$p:struct pair const*", "$constant:int"});
}

TEST_CASE("C++ has qualified names, base classes, references and hidden pointers") {
  const std::string compiler = GENERATE("g++ -O0", "g++ -O2 -fno-ipa-sra -fno-ipa-cp", "clang++-19 -O0");
  INFO(compiler);
  Subject subject(compiler, "classes.cpp");
  CHECK(subject.on_entry("zoo::Dog::walk", {"$this->legs", "$this->size_", "$metres", "$owner->held", "$pace",
                                            "$zoo::count"}) == Lines{"4 3 100 2 5 12"});
  if (compiler.ends_with("-O0"))
    CHECK(subject.on_entry("walk", {"$this->id", "$this$"}) == Lines{"7 {.id=7, .legs=4, .size_=3}"});
  CHECK(subject.binary.functions({"_ZNK3zoo3Dog4walk*"}).size() == 1);
  const int line = line_marked("after a lambda", "classes.cpp");
  if (compiler.ends_with("-O0"))
    CHECK(subject.binary.functions({"*", "classes.cpp", line}).at(0).name == "main");
  for (const char* name : {"Dog::walk", "::zoo::Dog::walk", "z*::*::w*"})
    CHECK(subject.binary.functions({name}).size() == 1);
  for (const char* name : {"zoo::Cat::walk", "zoo::walk", "::Dog::walk"})
    CHECK(subject.binary.functions({name}).empty());
  CHECK(subject.binary.find_type("Dog::Size") != nullptr);
  CHECK(subject.binary.find_type("zoo::Owner")->size() == sizeof(int));
  CHECK(subject.binary.find_enumerator("zoo::Dog::Size::small") == 3);
}

TEST_CASE("errors name the cause and the nearest candidates") {
  Subject subject("gcc -O2");
  const debuginfo::ScopePtr scope = subject.scope("look");
  const auto error = [&](const char* text) {
    return target::check({subject.catalog, scope.get()}, parse_access(text)).error.value();
  };
  CHECK(error("$indx").candidates.at(0) == "$index");
  CHECK(error("$r->in->z").message == "unable to find member 'z' for struct pair");
  CHECK(error("$r->in->z").step == 1);
  CHECK(error("$r->gird").candidates.at(0) == "grid");
  CHECK(error("$index->x").message == "invalid access '->x' vs. 'int'");
  CHECK(error("$return").message == "$return is only valid in .return probes");
  CHECK_THAT(error("&$index").message, Catch::Matchers::ContainsSubstring("register"));
}

TEST_CASE("sites have equal signatures when they read alike") {
  Subject subject("gcc -O2");
  const auto signature = [&](const char* function, const char* text) {
    return target::signature({subject.catalog, subject.scope(function).get()}, parse_access(text));
  };
  CHECK(signature("steps", "$a") == signature("make", "$n"));
  CHECK(signature("steps", "$a") != signature("forgetful", "$a"));    // a long and an int
  CHECK(signature("look", "$r") != signature("escape", "$pointer"));  // one register, two types
  CHECK(signature("steps", "$sink") != signature("make", "$sink"));   // relative to each site
}
