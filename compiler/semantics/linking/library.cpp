#include "compiler/semantics/linking/library.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/probes/perf_aliases.hpp"
#include "compiler/syntax/parser.hpp"
#include "compiler/syscalls/constants.hpp"

namespace spile::semantics {
namespace {

constexpr std::size_t numbered_arguments = 32;  // argv_1 and so on exist even when they are not given

std::string argument_library(std::size_t count) {
  std::string globals = fmt::format("global argc = {}, argv\n", count);
  std::string stores = "  if (0) argv[0] = \"\"\n";  // gives the array its types
  for (std::size_t n = 1; n <= count; ++n) stores += fmt::format("  argv[{0}] = @{0}\n", n);
  for (std::size_t n = 1; n <= numbered_arguments; ++n) {
    globals += fmt::format("global argv_{} = {}\n", n, n <= count ? fmt::format("@{}", n) : "\"\"");
  }
  return fmt::format("{}probe begin(-1000000) {{\n{}}}\n", globals, stores);
}

void enter(Library::Index& index, const std::string& name, ScriptFile& file) {
  std::vector<ScriptFile*>& files = index[name];
  if (files.empty() || files.back() != &file) files.push_back(&file);
}

// A package may add to the definitions of another package, but never hides those of a script or the tapset.
void enter_for_package(Library::Index& index, const std::string& name, ScriptFile& file) {
  const auto known = index.find(name);
  if (known == index.end() || known->second.front()->is_from_package) enter(index, name, file);
}

template <typename Item>
std::vector<Definition<Item>> public_definitions(const std::vector<const ScriptFile*>& files,
                                                 std::vector<Item> syntax::Script::* items,
                                                 const std::string& name) {
  std::vector<Definition<Item>> found;
  for (const ScriptFile* file : files) {
    for (const Item& item : file->script->*items) {
      if (item.name == name && !item.is_private) found.push_back({&item, file});
    }
  }
  return found;
}

}  // namespace

std::string dotted_name(const syntax::ProbePoint& point) {
  std::string name;
  for (const syntax::PointComponent& component : point.components) {
    name += (name.empty() ? "" : ".") + component.name;
  }
  return name;
}

Library::Library(const std::vector<syntax::Script>& scripts, const Inputs& inputs, Origins& origins)
    : inputs_(inputs), origins_(origins) {
  const Options& options = inputs.options;
  for (const syntax::Script& script : scripts) add_script(script);
  for (const std::string& path : options.library_files) {
    add_library(inputs.sources.load(path), Origin::library);
  }
  add_library(inputs.sources.add("<arguments>", argument_library(options.argument_count)), Origin::library);
  for (const std::string& path : options.tapset_files) add_library(inputs.sources.load(path), Origin::tapset);
  add_library(inputs.sources.add("<perf events>", probes::perf_alias_library()), Origin::tapset);
}

void Library::add_script(const syntax::Script& script) {
  ScriptFile& file = files_.emplace_back(ScriptFile{Origin::script, nullptr, &script});
  for (const syntax::Function& function : script.functions) enter(functions_, function.name, file);
  for (const syntax::Global& global : script.globals) enter(globals_, global.name, file);
  for (const syntax::Alias& alias : script.aliases) {
    for (const syntax::ProbePoint& name : alias.names) enter(aliases_, dotted_name(name), file);
  }
}

void Library::add_library(const source::File& text, Origin origin) {
  origins_.add(text, origin);
  ScriptFile& file = files_.emplace_back(ScriptFile{origin, &text});
  const syntax::TopLevelNames names = syntax::scan_top_level_names(text.text);
  for (const std::string& name : names.functions) enter(functions_, name, file);
  for (const std::string& name : names.globals) enter(globals_, name, file);
  for (const std::string& name : names.aliases) enter(aliases_, name, file);
}

bool Library::add_packages() {
  if (std::exchange(has_packages_, true)) return false;
  inputs_.catalog.note_other_files();
  for (const std::string& path : inputs_.options.package_files) {
    const source::File& text = inputs_.sources.load(path);
    origins_.add(text, Origin::library);
    ScriptFile& file = files_.emplace_back(ScriptFile{Origin::library, &text, nullptr, true});
    const syntax::TopLevelNames names = syntax::scan_top_level_names(text.text);
    for (const std::string& name : names.functions) enter_for_package(functions_, name, file);
    for (const std::string& name : names.globals) enter_for_package(globals_, name, file);
    for (const std::string& name : names.aliases) enter_for_package(aliases_, name, file);
  }
  return true;
}

std::vector<const ScriptFile*> Library::scripts() const {
  std::vector<const ScriptFile*> found;
  for (const ScriptFile& file : files_) {
    if (file.origin == Origin::script) found.push_back(&file);
  }
  return found;
}

std::vector<const ScriptFile*> Library::parsed_files(const Index& index, const std::string& name,
                                                     Origin origin) {
  std::vector<const ScriptFile*> found;
  const auto entry = index.find(name);
  if (entry == index.end()) return found;
  for (ScriptFile* file : entry->second) {
    if (file->origin != origin) continue;
    if (!file->script) {
      file->script = &parsed_.emplace_back(inputs_.parser.parse(*file->text, syntax::Role::library));
    }
    found.push_back(file);
  }
  return found;
}

std::vector<Definition<syntax::Function>> Library::functions(const std::string& name, Origin origin) {
  if (origin == Origin::tapset && !functions_.contains(name)) {
    if (std::optional<std::string> text =
            syscalls::constant_set_library(inputs_.catalog.kernel().arch(), name))
      add_library(inputs_.sources.add("<constants>", std::move(*text)), origin);
  }
  return public_definitions(parsed_files(functions_, name, origin), &syntax::Script::functions, name);
}

std::vector<Definition<syntax::Global>> Library::globals(const std::string& name, Origin origin) {
  return public_definitions(parsed_files(globals_, name, origin), &syntax::Script::globals, name);
}

std::vector<Definition<syntax::Alias>> Library::aliases(const std::string& name) {
  const auto is_wanted = [&](const syntax::ProbePoint& point) { return dotted_name(point) == name; };
  std::vector<Definition<syntax::Alias>> found;
  for (const Origin origin : {Origin::script, Origin::library, Origin::tapset}) {
    for (const ScriptFile* file : parsed_files(aliases_, name, origin)) {
      for (const syntax::Alias& alias : file->script->aliases) {
        if (std::any_of(alias.names.begin(), alias.names.end(), is_wanted)) found.push_back({&alias, file});
      }
    }
    if (!found.empty()) break;
  }
  return found;
}

const ScriptFile& Library::add_generated(std::string name, std::string text) {
  const source::File& file = inputs_.sources.add(std::move(name), std::move(text));
  origins_.add(file, Origin::tapset);
  const syntax::Script& script = parsed_.emplace_back(inputs_.parser.parse(file, syntax::Role::library));
  return files_.emplace_back(ScriptFile{Origin::tapset, &file, &script});
}

}  // namespace spile::semantics
