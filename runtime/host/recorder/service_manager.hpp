// For a script that runs as a systemd service.
#pragma once

namespace spile::recorder {

// Says that the service has started, as sd_notify(3) describes. Does nothing outside such a service.
void notify_ready();

}  // namespace spile::recorder
