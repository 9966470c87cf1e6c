#include <algorithm>
#include <random>

#include "platform/bundle/bundle_file.hpp"
#include "platform/bundle/migration.hpp"
#include "runtime/host/interpreter/globals.hpp"
#include "runtime/host/interpreter/statistics.hpp"
#include "testsuite/unit/catch.hpp"

namespace spile::host {
namespace {

using Catch::Matchers::ContainsSubstring;

TEST_CASE("a wrapping array behaves like a plain list") {
  constexpr std::size_t capacity = 12;
  const ir::Program program{.globals = {{.keys = {ir::Type::integer}, .capacity = capacity, .wraps = true}}};
  Globals globals(program);
  Table& table = globals.table(0);
  std::vector<std::int64_t> model;
  std::mt19937 random(1);

  for (int step = 0; step < 3000; step++) {
    const std::int64_t number = random() % 30;
    const std::vector<Value> key = {number};
    const auto action = random() % 10;
    if (action == 0) {
      globals.sort(0, -1, true, ir::Statistic::count);
      std::vector<std::int64_t> sorted;
      for (const int value : {2, 1, 0})
        std::copy_if(model.begin(), model.end(), back_inserter(sorted),
                     [=](auto n) { return n % 3 == value; });
      model = sorted;
    } else if (action < 4) {
      table.erase(table.find(key));
      std::erase(model, number);
    } else {
      table[globals.insert(0, key)].cell = number % 3;
      if (std::count(model.begin(), model.end(), number) == 0) model.push_back(number);
      if (model.size() > capacity) model.erase(model.begin());
    }
    std::vector<std::int64_t> keys;
    for (Cursor at = table.first(); at != 0; at = table.next(at))
      keys.push_back(std::get<0>(table[at].keys[0]));
    REQUIRE(keys == model);
  }
}

TEST_CASE("merged aggregates equal one that saw all the samples") {
  const ir::Global global{.histogram = {ir::Histogram::Kind::linear, 0, 10, 5},
                          .statistics = 1 << static_cast<int>(ir::Statistic::variance)};
  Stats first;
  Stats second;
  for (const int value : {-8, 0, 4}) add_sample(first, global, value);
  for (const int value : {10, 14, 40}) add_sample(second, global, value);
  merge_stats(first, std::move(second));
  CHECK(extract(first, global, ir::Statistic::min) == -8);
  CHECK(extract(first, global, ir::Statistic::max) == 40);
  CHECK(extract(first, global, ir::Statistic::average) == 10);
  CHECK(extract(first, global, ir::Statistic::variance) == (324 + 100 + 36 + 0 + 16 + 900) / 5);
  CHECK(first.buckets == std::vector<std::int64_t>{1, 2, 0, 2, 1});
}

abi::Bundle small_bundle() {
  const ir::Instruction copy{.op = ir::Op::copy, .result = 0, .arguments = {ir::Operand::integer(-7)}};
  return {.name = "small",
          .program = {.functions = {{.name = "f", .locals = {{}}, .blocks = {{.code = {copy}}}}}},
          .handlers = {{}},
          .sites = {{.event = abi::TimerEvent{1000, 10}, .numbers = {1, 2}}}};
}

TEST_CASE("a bundle survives its file format") {
  const abi::Bundle bundle = abi::decode_bundle(abi::encode_bundle(small_bundle()));
  CHECK(bundle.name == "small");
  CHECK(bundle.program.functions == small_bundle().program.functions);
  CHECK(std::get<abi::TimerEvent>(bundle.sites.at(0).event).jitter_ns == 10);
}

TEST_CASE("every cut and every changed byte of a bundle is noticed") {
  const std::string bytes = abi::encode_bundle(small_bundle());
  for (std::size_t i = 0; i < bytes.size(); i++) {
    CHECK_THROWS_WITH(abi::decode_bundle(bytes.substr(0, i)),
                      ContainsSubstring(i < 8 ? "not a Spile" : "cut short"));
    std::string changed = bytes;
    changed[i] ^= 0x40;
    const char* cause = i < 8 ? "not a Spile" : i < 12 ? "format version" : "it is ";
    CHECK_THROWS_WITH(abi::decode_bundle(changed), ContainsSubstring(cause));
  }
}

TEST_CASE("a bundle of version 1 is given the sizes that its code was compiled with") {
  abi::Bundle bundle = small_bundle();
  bundle.bpf.routines.emplace_back();
  bundle.program.globals = {
      {.type = ir::Type::string, .max_length = 20},
      {.type = ir::Type::stats, .histogram = {ir::Histogram::Kind::logarithmic}, .variance_shift = 0},
      {.keys = {ir::Type::integer}, .capacity = 100},
      {.type = ir::Type::string, .keys = {ir::Type::integer}, .max_length = 15, .per_thread = true}};
  abi::migrate(bundle, 1);
  const std::vector<abi::Storage>& storage = bundle.bpf.arena.storage;
  CHECK(bundle.machine == "x86_64");
  CHECK(storage.at(0).bank_size == 32);
  CHECK(storage.at(1).cell_size == (6 + 128) * 8);
  CHECK(storage.at(2).bank_size == 440 + 64 * 4);
  CHECK(storage.at(3).capacity == 262144);
  CHECK(storage.at(3).bucket_mask == 8191);
  CHECK(storage.at(3).string_words == 2);
}

TEST_CASE("a bundle whose indexes are wrong is refused") {
  abi::Bundle bundle = small_bundle();
  ir::Block& block = bundle.program.functions[0].blocks[0];
  SECTION("result") { block.code[0].result = 1; }
  SECTION("operation") { block.code[0].op = static_cast<ir::Op>(UINT8_MAX); }
  SECTION("operand count") { block.code[0].op = ir::Op::add; }
  SECTION("global") { block.code[0].op = ir::Op::set; }
  SECTION("string") { block.code[0].arguments[0].kind = ir::Operand::Kind::string; }
  SECTION("jump") { block.end = {.kind = ir::Terminator::Kind::jump, .target = 1}; }
  SECTION("handler") { bundle.sites[0].handler = 1; }
  CHECK_THROWS_WITH(abi::decode_bundle(abi::encode_bundle(bundle)), ContainsSubstring("not valid"));
}

}  // namespace
}  // namespace spile::host
