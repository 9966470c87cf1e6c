#include "tools/stap/hosts.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <list>
#include <map>
#include <stdexcept>

#include "compiler/debuginfo/remote_kernel.hpp"
#include "compiler/driver/files.hpp"
#include "compiler/source/sources.hpp"
#include "platform/bundle/bundle_file.hpp"
#include "tools/stap/launch.hpp"
#include "tools/stap/relay.hpp"

namespace spile::driver {
namespace {

using remote::Link;

// On a terminal ssh may ask for passwords, so hosts are reached in turn. Otherwise they are all at once.
std::list<Link> connect(const RunOptions& run) {
  std::vector<std::vector<std::string>> commands;
  commands.reserve(run.remotes.size());
  for (const std::string& url : run.remotes) commands.push_back(remote::command_for(url, staprun_path()));
  const bool in_turn = isatty(STDIN_FILENO) != 0;
  std::list<Link> links;
  for (std::size_t number = 0; number < commands.size(); number++) {
    links.emplace_back(run.remotes[number], commands[number],
                       run.remote_prefix ? fmt::format("{}: ", number) : "", commands.size() > 1);
    if (in_turn) links.back().await_greeting();
  }
  if (!in_turn)
    for (Link& link : links) link.await_greeting();
  return links;
}

// The notes hold the build id.
std::string kernel_identity(Link& link) {
  return link.release() + '\n' + link.read_file("/sys/kernel/notes");
}

}  // namespace

int run_on_hosts(Options options, const Build& build) {
  if (options.script_path == "-") options.script_text = source::read_standard_input();
  std::list<Link> links = connect(options.run);

  std::map<std::string, Link*> kernels;
  for (Link& link : links) kernels.try_emplace(kernel_identity(link), &link);
  if (kernels.size() > 1 && options.last_pass == 4 && !options.bundle_name.empty())
    throw UsageError("-p4 -m names one bundle, but the hosts run several kernels");

  std::map<std::string, std::string> bundles;
  for (const auto& [identity, link] : kernels) {
    if (options.verbose(1)) fmt::print(stderr, "Building for {}, as on {}.\n", link->release(), link->url());
    const debuginfo::RemoteKernel kernel(
        [&host = *link](const std::string& path) { return host.read_file(path); });
    if (const auto bundle = build(options, link->release()))
      bundles.emplace(identity, abi::encode_bundle(*bundle));
  }
  if (bundles.empty()) return EXIT_SUCCESS;

  // A script in the background writes its own files. Any other's output comes here.
  RunOptions& run = options.run;
  const std::string path = run.background ? "" : std::exchange(run.output_path, {});
  const std::string series = run.background ? "" : std::exchange(run.rotation, {});
  host::OutputFiles output(path, series.empty() ? host::Rotation() : host::parse_rotation(series));

  std::size_t number = 0;
  for (Link& link : links) {
    std::vector<std::string> words = staprun_arguments(options, std::string(remote::bundle_word));
    words.insert(words.begin(), {"-r", fmt::format("{}:{}", number++, link.url())});
    link.start(bundles.at(kernel_identity(link)), words);
  }
  return remote::relay(links, output);
}

}  // namespace spile::driver
