// stap --merge: runs the reports here, on the totals of all the hosts.
#pragma once

#include <list>

#include "compiler/driver/options.hpp"
#include "platform/bundle/bundle.hpp"
#include "tools/stap/link.hpp"

namespace spile::remote {

// The same script, whose reports never run.
abi::Bundle without_reports(abi::Bundle bundle);

// The links have been started. Returns the exit status.
int report_totals(std::list<Link>& links, abi::Bundle bundle, const driver::Options& options);

}  // namespace spile::remote
