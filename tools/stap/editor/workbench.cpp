#include "tools/stap/editor/workbench.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <regex>

#include "compiler/lowering/translate.hpp"
#include "compiler/semantics/listing.hpp"
#include "platform/base/text.hpp"

namespace spile::editor {
namespace {

constexpr std::size_t stand_in_arguments = 9;

// What depends on the command line cannot be judged here.
bool needs_command_line(const source::Diagnostic& diagnostic, std::string_view line) {
  static const std::regex argument("[$@][1-9]");
  return diagnostic.id == "unresolved-probe-point" && (contains(diagnostic.message, "-c COMMAND") ||
                                                       std::regex_search(line.begin(), line.end(), argument));
}

}  // namespace

struct Workbench::Attempt {
  Attempt(Workbench& bench, const std::string& text, syntax::Role role = syntax::Role::user_script)
      : analysis(driver::analysis_options(bench.options_, bench.files_)),
        resolver(*bench.catalog_, driver::resolver_options(bench.options_)),
        parser(sources, diagnostics,
               driver::parser_environment(bench.options_, bench.files_, bench.catalog_->kernel())),
        inputs{analysis, sources, diagnostics, parser, *bench.catalog_, resolver},
        file(sources.add("<input>", text)),
        scripts{parser.parse(file, role)} {}

  // The first place in the edited file that the diagnostic or one of its notes names.
  [[nodiscard]] source::Position place_of(const source::Diagnostic& diagnostic) const {
    std::vector<source::Location> places{diagnostic.location};
    for (const source::Note& note : diagnostic.notes) places.push_back(note.location);
    for (const source::Location place : places)
      if (place.known() && &sources.file(sources.outermost(place)) == &file)
        return sources.position(sources.outermost(place));
    return {.line = 1, .column = 1};
  }

  source::Sources sources;
  source::Diagnostics diagnostics;
  semantics::Options analysis;
  probes::Resolver resolver;
  syntax::Parser parser;
  semantics::Inputs inputs;
  const source::File& file;
  std::vector<syntax::Script> scripts;
};

Workbench::Workbench(driver::Options options, std::string release)
    : options_(std::move(options)),
      release_(std::move(release)),
      files_(driver::find_library_files(options_)) {
  options_.environment.guru = options_.analysis.guru = true;
  if (options_.environment.arguments.empty()) options_.environment.arguments.assign(stand_in_arguments, "1");
  reopen();
}

void Workbench::reopen() {
  catalog_ =
      std::make_unique<debuginfo::Catalog>(debuginfo::Settings{release_, options_.sysroot, options_.arch});
}

std::vector<Finding> Workbench::check(const std::string& text, bool is_library) {
  std::vector<Finding> findings;
  try {
    Attempt attempt(*this, text, is_library ? syntax::Role::library : syntax::Role::user_script);
    // A file of functions and aliases is someone's library, in which nothing is used.
    if (!attempt.diagnostics.failed() && !attempt.scripts[0].probes.empty())
      lowering::translate(attempt.scripts, attempt.inputs);
    for (const source::Diagnostic& diagnostic : attempt.diagnostics.all()) {
      const source::Position place = attempt.place_of(diagnostic);
      Finding& finding = findings.emplace_back(Finding{Finding::Severity::error, place.line - 1,
                                                       place.column - 1, diagnostic.id, diagnostic.message});
      if (diagnostic.severity == source::Severity::warning) finding.severity = Finding::Severity::warning;
      if (needs_command_line(diagnostic, place.line_text)) finding.severity = Finding::Severity::information;
      for (const source::Note& note : diagnostic.notes)
        if (!note.location.known()) finding.message += '\n' + note.message;
    }
  } catch (const std::runtime_error& error) {
    findings.push_back({.severity = Finding::Severity::information, .message = error.what()});
  }
  return findings;
}

std::vector<std::string> Workbench::list(const std::string& points, bool with_variables) {
  Attempt attempt(*this, "probe " + points + " {}");
  return semantics::list_probes(attempt.scripts, attempt.inputs, with_variables);
}

std::vector<std::string> Workbench::points(const std::string& pattern) { return list(pattern, false); }

std::vector<std::string> Workbench::variables(const std::string& points) {
  // A type may hold spaces, but no colon that follows a lone name.
  static const std::regex variable(R"( (\$?\w+:.*?)(?= \$?\w+:[^:]|$))");
  std::optional<std::vector<std::string>> common;
  for (const std::string& line : list(points, true)) {
    const std::string rest = line.substr(std::min(line.size(), line.find(' ', line.rfind("\")") + 1)));
    const std::vector<std::string> own(std::sregex_token_iterator(rest.begin(), rest.end(), variable, 1), {});
    if (!common) common = own;
    std::erase_if(*common, [&](const std::string& each) { return std::ranges::count(own, each) == 0; });
  }
  return common.value_or(std::vector<std::string>());
}

// The error for a member that does not exist lists all that do.
std::vector<std::string> Workbench::members(const std::string& points, const std::string& expression) {
  Attempt attempt(*this, fmt::format("probe {} {{ println({}->__no_such_member) }}", points, expression));
  attempt.analysis.shown_alternatives = SIZE_MAX;
  if (!attempt.diagnostics.failed()) lowering::translate(attempt.scripts, attempt.inputs);
  for (const source::Diagnostic& diagnostic : attempt.diagnostics.all()) {
    if (!contains(diagnostic.message, "__no_such_member") || diagnostic.notes.empty()) continue;
    const auto [label, list] = cut(diagnostic.notes[0].message, ':');
    const std::vector<std::string_view> names = split(list, ", ");
    if (label == "alternatives") return {names.begin(), names.end()};
  }
  return {};
}

}  // namespace spile::editor
