// Where stap finds the things that it reads and runs.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/driver/options.hpp"

namespace spile::driver {

// The words of the command line, after those of SystemTap's rc file. Options that a `#!` line passed as
// one word are split.
std::vector<std::string> command_words(int argc, char** argv);

struct Libraries {
  std::vector<std::string> code;    // .stp
  std::vector<std::string> macros;  // .stpm
};

struct LibraryFiles {
  Libraries user, tapset;
  Libraries packages;  // what other programs have installed for SystemTap
  std::vector<std::string> missing_folders;
  std::set<std::string> skipped_folders;  // hold nothing but SystemTap's own tapset
};
// Throws std::runtime_error if the tapset is missing.
LibraryFiles find_library_files(const Options& options);

// The file to read for the script. Throws std::runtime_error for an unknown --example.
std::string find_script(const Options& options);

// A line for each: its name and its question.
std::string list_of_examples(const Options& options);

std::string staprun_path();

}  // namespace spile::driver
