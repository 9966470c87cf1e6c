// What the parser, the probe families and the analysis are told, from the command line.
#pragma once

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/driver/files.hpp"
#include "compiler/driver/options.hpp"

namespace spile::driver {

syntax::Environment parser_environment(const Options& options, const LibraryFiles& files,
                                       debuginfo::Kernel& kernel);
probes::Options resolver_options(const Options& options);
semantics::Options analysis_options(const Options& options, const LibraryFiles& files);

}  // namespace spile::driver
