// Lowers a script without the tapset, for the tests of lowering and of the passes.
#pragma once

#include <string>

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/lowering/translate.hpp"
#include "compiler/probes/resolver.hpp"
#include "compiler/syntax/parser.hpp"
#include "testsuite/unit/catch.hpp"

namespace spile {

inline abi::Bundle lower(const std::string& text, const semantics::Options& options = {}) {
  source::Sources sources;
  source::Diagnostics diagnostics(source::Diagnostics::Warnings::suppressed);
  syntax::Parser parser(sources, diagnostics, {});
  debuginfo::Catalog catalog;
  const probes::Resolver resolver(catalog, {});
  const syntax::Script script = parser.parse(sources.add("test", text), syntax::Role::user_script);
  lowering::Translation translation =
      lowering::translate({script}, {options, sources, diagnostics, parser, catalog, resolver});
  for (const source::Diagnostic& diagnostic : diagnostics.all()) FAIL(source::render(diagnostic, sources));
  return std::move(translation.bundle);
}

inline int count(const abi::Bundle& bundle, ir::Op op) {
  int found = 0;
  for (const ir::Function& function : bundle.program.functions) {
    for (const ir::Block& block : function.blocks) {
      for (const ir::Instruction& instruction : block.code) found += instruction.op == op;
    }
  }
  return found;
}

}  // namespace spile
