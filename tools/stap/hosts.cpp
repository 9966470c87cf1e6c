#include "tools/stap/hosts.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <list>
#include <map>
#include <stdexcept>

#include "compiler/debuginfo/remote_kernel.hpp"
#include "compiler/driver/files.hpp"
#include "compiler/source/sources.hpp"
#include "platform/base/files.hpp"
#include "platform/bundle/bundle_file.hpp"
#include "platform/system/processes.hpp"
#include "tools/stap/kubernetes.hpp"
#include "tools/stap/launch.hpp"
#include "tools/stap/merge.hpp"
#include "tools/stap/relay.hpp"

namespace spile::driver {
namespace {

using remote::Link;

std::vector<remote::Destination> find_destinations(const RunOptions& run, remote::Cluster& cluster) {
  std::vector<remote::Destination> destinations;
  for (const std::string& url : run.remotes) {
    if (!remote::is_kubernetes_url(url)) {
      destinations.push_back({url, remote::command_for(url, staprun_path()), run.cgroup});
      continue;
    }
    if (run.background) throw UsageError("-F cannot be used on Kubernetes, where the pods end with stap");
    // Two selectors may match the same pod, which must still be counted once.
    for (remote::Destination& each : cluster.destinations(url, run.cgroup))
      if (std::ranges::count(destinations, each.url, &remote::Destination::url) == 0)
        destinations.push_back(std::move(each));
  }
  cluster.start_pods();
  return destinations;
}

// On a terminal ssh may ask for passwords, so hosts are reached in turn. Otherwise they are all at once.
std::list<Link> connect(const RunOptions& run, remote::Cluster& cluster) {
  // A link takes four descriptors.
  raise_limit_on_open_files();
  const std::vector<remote::Destination> destinations = find_destinations(run, cluster);
  std::list<Link> links;
  for (const remote::Destination& destination : destinations) {
    const std::string prefix = run.remote_prefix ? fmt::format("{}: ", links.size()) : "";
    Link& link = links.emplace_back(destination, prefix, destinations.size() > 1 || run.merges || run.json);
    if (isatty(STDIN_FILENO) != 0 && !remote::is_kubernetes_url(link.url())) link.await_greeting();
  }
  for (Link& link : links)
    if (link.release().empty()) link.await_greeting();
  return links;
}

// Copies a file of the host's cgroup when a probe point names it. `is_used` says whether any did ask.
probes::ChosenFiles files_of(Link& link, const std::string& copies, bool& is_used) {
  const auto mapped = [&link, &is_used, known = std::optional<std::vector<std::string>>()]() mutable {
    is_used = true;
    return known ? *known : known.emplace(link.mapped_files());
  };
  const auto find = [&link, copies,
                     known = std::map<std::string, std::string>()](const std::string& path) mutable {
    if (known.contains(path)) return known[path];
    const auto [real, contents] = link.fetch(path);
    if (real.empty()) return known[path];
    // Whatever the host calls the file, the copy stays within the folder.
    const std::string copy = copies + std::filesystem::path('/' + real).lexically_normal().string();
    std::filesystem::create_directories(folder_of(copy));
    if (!file_exists(copy)) write_file(copy, contents);
    return known[path] = copy;
  };
  return {mapped, find, copies};
}

// The notes hold the build id.
std::string kernel_identity(Link& link) {
  return link.release() + '\n' + link.read_file("/sys/kernel/notes");
}

struct Built {
  std::optional<abi::Bundle> bundle;  // of the first host alone, and only if it is to be run
  std::map<const Link*, std::shared_ptr<const std::string>> bytes;
};

// Hosts with the same kernel share a bundle, unless it probes programs that each has in its own cgroup.
Built build_for(std::list<Link>& links, Options options, const Build& build) {
  Built built;
  std::map<std::string, std::shared_ptr<const std::string>> shared;
  for (Link& link : links) {
    if (const auto known = shared.find(kernel_identity(link)); known != shared.end()) {
      built.bytes[&link] = known->second;
      continue;
    }
    if (!built.bytes.empty() && options.last_pass == 4 && !options.bundle_name.empty())
      throw UsageError("-p4 -m names one bundle, but the hosts run several kernels");
    if (options.verbose(1)) fmt::print(stderr, "Building for {}, as on {}.\n", link.release(), link.url());
    const debuginfo::RemoteKernel kernel([&link](const std::string& path) { return link.read_file(path); });
    options.arch = &link.arch();
    const TemporaryFolder copies;
    bool uses_own_files = false;
    options.chosen_files = link.cgroup()
                               ? std::optional(files_of(link, real_path(copies.path()), uses_own_files))
                               : std::nullopt;
    std::optional<abi::Bundle> bundle = build(options, link.release());
    built.bytes[&link] =
        std::make_shared<std::string>(bundle ? abi::encode_bundle(remote::without_reports(*bundle)) : "");
    if (!uses_own_files) shared[kernel_identity(link)] = built.bytes[&link];
    if (!built.bundle) built.bundle = std::move(bundle);
  }
  return built;
}

}  // namespace

int run_on_hosts(Options options, const Build& build) {
  if (options.script_path == "-") options.script_text = source::read_standard_input();
  remote::Cluster cluster;
  std::list<Link> links = connect(options.run, cluster);
  Built built = build_for(links, options, build);
  if (!built.bundle) return EXIT_SUCCESS;

  // A script in the background writes its own files. Any other's output comes here.
  const RunOptions& run = options.run;
  Options there = options;
  if (!run.background) there.run.output_path = there.run.rotation = "";
  std::optional<host::OutputFiles> output;
  if (!run.merges) {
    output.emplace(run.background ? "" : run.output_path, run.background || run.rotation.empty()
                                                              ? host::Rotation()
                                                              : host::parse_rotation(run.rotation));
  }

  std::size_t number = 0;
  for (Link& link : links) {
    there.run.cgroup = link.cgroup();
    std::vector<std::string> words = staprun_arguments(there, std::string(remote::bundle_word));
    words.insert(words.begin(), {"-r", fmt::format("{}:{}", number++, link.url())});
    link.start(*built.bytes.at(&link), words, run.merges);
  }
  return output ? remote::relay(links, *output, run.json)
                : remote::report_totals(links, std::move(*built.bundle), options);
}

}  // namespace spile::driver
