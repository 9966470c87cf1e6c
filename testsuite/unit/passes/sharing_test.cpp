// Placement, sharing and locks, as docs/architecture.md promises them.
#include "compiler/ir/flow.hpp"
#include "testsuite/unit/passes/compiled.hpp"

namespace spile {
namespace {

using abi::Placement;
using ir::Op;
using Kind = abi::Sharing::Kind;

// Whether some path through the handler uses the global, or calls something that does, before it takes a
// lock.
bool uses_without_lock(const Compiled& script, std::size_t probe, const std::string& name) {
  const ir::Function& body = script.body(probe);
  const std::vector<ir::Effects> effects = ir::effects_of(script.bundle.program);
  const ir::GlobalId global = script.id_of(name);
  std::set<ir::BlockId> seen;
  for (std::vector<ir::BlockId> open{0}; !open.empty();) {
    const ir::BlockId id = open.back();
    open.pop_back();
    if (!seen.insert(id).second) continue;
    const ir::Block& block = body.blocks[id];
    const auto lock = std::ranges::find(block.code, Op::lock, &ir::Instruction::op);
    for (auto each = block.code.begin(); each != lock; ++each) {
      if (each->op == Op::call && effects[each->subject].globals.contains(global)) return true;
      if (ir::access_of(script.bundle.program, *each) != 0 && each->subject == global) return true;
      if (ir::may_fault(*each) && block.on_fault != ir::none) open.push_back(block.on_fault);
    }
    if (lock == block.code.end())
      ir::for_each_successor(block, [&](ir::BlockId next) { open.push_back(next); });
  }
  return false;
}

TEST_CASE("a handler runs in the kernel only if its event or its code needs that") {
  const Compiled script(R"(
      probe begin { print(__cpu()) }
      probe timer.s(1) { print(__monotonic_ns()) }
      probe timer.s(2) { print(tid()) }
      probe event { print(1) })");
  CHECK(script.handler(0).placement == Placement::host);
  CHECK(script.handler(1).placement == Placement::host);
  CHECK(script.handler(2).placement == Placement::kernel);
  CHECK(script.handler(3).placement == Placement::kernel);
  CHECK(Compiled("probe begin { print(1) }", {.force_kernel = true}).handler(0).placement ==
        Placement::triggered);
}

TEST_CASE("one probe with points of both kinds runs on both sides") {
  const Compiled script("probe end, event { print(1) }");
  CHECK(script.handler(0).placement == Placement::host);
  CHECK(script.handler(1).placement == Placement::kernel);
}

TEST_CASE("a global is shared in the cheapest way that is exact") {
  const auto [in_event, in_timer, kind] = GENERATE(table<std::string, std::string, Kind>({
      {"print(1)", "print(++g[1])", Kind::host},
      {"print(g[1])", "print(g[2])", Kind::copied},
      {"print(g[1]++)", "print(1)", Kind::kernel},
      {"g[__cpu()] += 2", "print(g[1])", Kind::added},
      {"g[1] = __cpu()", "print(g[1]); delete g", Kind::taken},
      {"g[1] = __cpu()", "try { print(1 / g[1]) } catch {} delete g", Kind::taken},
  }));
  CAPTURE(in_event, in_timer);
  const Compiled script("global g probe begin { g[0] = 1 } probe event {" + in_event +
                        "} probe timer.s(1) {" + in_timer + "}");
  CHECK(script.sharing("g").kind == kind);
  CHECK(script.handler(2).placement == Placement::host);
  CHECK((script.handler(2).banks != 0) == script.sharing("g").banked());
}

TEST_CASE("a report that may leave something in a global cannot take a bank") {
  const std::string report =
      GENERATE("print(g[1])", "if (g[1]) delete g", "delete g; g[2] = 1", "if (g[1]) next; delete g",
               "try { print(1 / g[1]); delete g } catch {}");
  CAPTURE(report);
  const Compiled script("global g probe event { g[1] = __cpu() } probe timer.s(1) { print(g[3]); " + report +
                        "}");
  CHECK(script.sharing("g").kind == Kind::kernel);
  CHECK(script.handler(1).placement == Placement::triggered);
}

TEST_CASE("a handler that moves into the kernel takes its other globals along") {
  const Compiled script(R"(
      global shared, other
      probe event { shared = __cpu() }
      probe timer.s(1) { other = shared }
      probe timer.s(2) { print(other) })");
  CHECK(script.sharing("other").kind == Kind::kernel);
  CHECK(script.handler(2).placement == Placement::triggered);
}

TEST_CASE("globals that are only read, or only added to, need no lock") {
  const Compiled script(R"(
      global most = 3, hits, sizes
      probe event { if (__cpu() < most) { hits++; sizes[__cpu()] <<< 1 } }
      probe end { print(hits, @count(sizes[0])) })");
  CHECK(script.count(Op::lock) == 0);
}

TEST_CASE("an update that depends on the order of hits is made under a lock") {
  const auto [declaration, update, read] = GENERATE(table<std::string, std::string, std::string>({
      {"g", "g = g * 2 + 1", "g"},
      {"g", "if (g < 5) g++", "g"},
      {"g%[4]", "g[__cpu()]++", "g[0]"},
  }));
  CAPTURE(update);
  const Compiled script("global " + declaration + " probe event {" + update + "} probe end { print(" + read +
                        ") }");
  CHECK(script.sharing("g").lock != ir::none);
  CHECK_FALSE(uses_without_lock(script, 0, "g"));
}

TEST_CASE("integers that each run touches once need no lock") {
  const auto [first, second, needs_lock] = GENERATE(table<std::string, std::string, bool>({
      {"a[__cpu()] = 1", "print(a[2])", false},
      {"if (__cpu()) a[1] = 1 else a[2] = 2", "a[3]++", false},
      {"a[1] = 1; a[2] = 2", "print(a[2])", true},
      {"a[1] = 1", "print(a[1] + a[2])", true},
      {"a[1] = 1", "while (__random() & 1) print(a[1])", true},
      {"a[1] = 1", "print(1 in a)", true},
      {"a[1] = 1", "delete a[1]", true},
      {"a[1] = \"text\"", "print(a[1])", true},
  }));
  CAPTURE(first, second);
  const Compiled script("global a probe event {" + first + "} probe event {" + second +
                        "} probe end { print(a[0]) }");
  CHECK((script.count(Op::lock) != 0) == needs_lock);
}

TEST_CASE("a lone read may look past the holder of a lock that changes its value once") {
  const auto [writer, reader, looks_past] = GENERATE(table<std::string, std::string, bool>({
      {"a[1] = a[1] * 3", "print(a[__cpu()])", true},
      {"if (__cpu()) a[1] = 1 else delete a[1]", "if (1 in a) print(a[1])", true},
      {"a[1] = 1; if (__cpu()) a[1] = 2", "print(a[1])", false},
      {"a[1] = a[1] * 3", "print(a[1], a[2])", false},
      {"a[1] = a[1] * 3", "hits++; print(1 in a)", false},
  }));
  CAPTURE(writer, reader);
  const Compiled script("global a, hits = 0 probe event {" + writer + "} probe event {" + reader +
                        "} probe end { print(hits) }");
  const auto lenient_locks = [&](std::size_t probe) {
    int count = 0;
    ir::for_each_instruction(script.body(probe), [&](const ir::Instruction& each) {
      count += each.op == Op::lock && each.detail != 0;
    });
    return count;
  };
  CHECK(lenient_locks(0) == 0);
  CHECK((lenient_locks(1) != 0) == looks_past);
}

TEST_CASE("no path reaches a locked global without the lock") {
  const std::string code =
      GENERATE("if (__cpu()) g *= 3 else print(g)", "while (__random() & 1) g *= 3; print(g)",
               "try { print(1 / __cpu()); g *= 3 } catch { print(g) }", "print(deep(__cpu()))");
  CAPTURE(code);
  const Compiled script("global g function deep(n) { g *= 3; return n ? deep(n - 1) : g } probe event {" +
                        code + "}");
  CHECK_FALSE(uses_without_lock(script, 0, "g"));
}

TEST_CASE("an event that a filter rejects takes no lock") {
  const Compiled script("global g probe event { if (__cpu() != 3) next; print(g *= 3) }");
  const std::vector<ir::Instruction>& filter = script.body(0).blocks[0].code;
  CHECK(script.count(Op::lock) == 1);
  CHECK(std::ranges::count(filter, Op::lock, &ir::Instruction::op) == 0);
}

TEST_CASE("an addition waits for the lock only if its run may need that later") {
  const auto adds_without_lock = [](const std::string& code) {
    return uses_without_lock(Compiled("global g, n probe event {" + code + "}"), 0, "n");
  };
  CHECK(adds_without_lock("if (__cpu() || (g *= 3)) n++"));
  CHECK_FALSE(adds_without_lock("n++; if (__cpu()) print(g *= 3)"));
  CHECK_FALSE(adds_without_lock("while (__random() & 1) { if (__cpu()) print(g *= 3) else n++ }"));
  CHECK_FALSE(adds_without_lock("try { n++; print(1 / __cpu()) } catch { print(g *= 3) }"));
}

TEST_CASE("globals share a lock only if handlers tie them together") {
  const Compiled script(R"(
      global a, b, c, apart
      probe event { a = b }
      probe event { b = c }
      probe event { c = a + 1 }
      probe event { print(apart *= 3) })");
  CHECK(script.sharing("a").lock == script.sharing("b").lock);
  CHECK(script.sharing("a").lock == script.sharing("c").lock);
  CHECK(script.sharing("a").lock != script.sharing("apart").lock);
}

TEST_CASE("an array is per-thread if every kernel handler keys it by the thread") {
  const auto [first, second, expected] = GENERATE(table<std::string, std::string, bool>({
      {"a[tid()] = 1", "print(a[tid()]); delete a[tid()]", true},
      {"t = tid(); a[t, __cpu()] = 1", "print(a[tid(), 2])", true},
      {"a[__task()] = 1", "print(a[__task()])", true},
      {"a[tid()] = 1", "print(a[__cpu()])", false},
      {"a[tid()] = 1", "print(a[tid() + 1])", false},
      {"a[tid()] = 1", "print(a[__task()])", false},
      {"a[tid(), 1] = 1", "print(a[1, tid()])", false},
      {"a[tid()] = 1", "t = tid(); if (__cpu()) t = 1; print(a[t])", false},
      {"a[tid()] = 1", "if (__cpu()) t = tid(); print(a[t])", false},
      {"a[tid()] = 1", "foreach (t in a) print(t)", false},
      {"a[tid()] = 1", "print(a[tid()]); delete a", false},
      {"a[__pid_tgid() >> 32] = 1", "print(a[__pid_tgid() >> 32])", false},
  }));
  CAPTURE(first, second);
  CHECK(
      Compiled("global a probe event {" + first + "} probe event {" + second + "}").global("a").per_thread ==
      expected);
}

TEST_CASE("an array whose size the user set keeps its exact count") {
  const std::string probe = " probe event { print(a[tid()]); a[tid()] = 1 }";
  CHECK_FALSE(Compiled("global a[100]" + probe).global("a").per_thread);
  CHECK_FALSE(Compiled("global a%" + probe).global("a").per_thread);
  CHECK_FALSE(Compiled("global a" + probe, {}, {.max_map_entries = 100}).global("a").per_thread);
}

}  // namespace
}  // namespace spile
