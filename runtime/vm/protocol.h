// What the host and the guest's first process say to each other over one virtio serial port.
#pragma once

#include <stdint.h>

enum vm_message {
  // Both ways. `value` is a standard stream's number; no payload means that the stream has closed.
  VM_STREAM,
  // To the guest. `value` is a signal for the command's process group.
  VM_SIGNAL,
  // To the host.
  VM_STARTED,
  VM_INPUT_WANTED,  // one VM_STREAM answers it, so unread input never holds a signal back
  VM_KERNEL_FAULT,
  VM_FINISHED,  // `value` is the exit status
};

struct vm_header {
  uint8_t message;
  uint8_t value;
  uint16_t payload_size;
};

// A pipe that polls as writable takes this much without blocking.
enum { VM_PAYLOAD_LIMIT = 4096 };

struct vm_frame {
  struct vm_header header;
  char payload[VM_PAYLOAD_LIMIT];
};

#define VM_SHARE_TAG "host"

// Files in the initramfs. Each is a list of strings, every one of which ends in a NUL.
#define VM_MODULES_FILE "/modules"
#define VM_LINKS_FILE "/links"
#define VM_PROGRAMS_FILE "/programs"  // a root folder that is laid over the host's, or nothing
#define VM_WRITABLE_FILE "/writable"
#define VM_DIRECTORY_FILE "/directory"
#define VM_COMMAND_FILE "/command"
#define VM_ENVIRONMENT_FILE "/environment"
