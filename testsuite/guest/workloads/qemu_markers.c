// Has two of QEMU's markers, and passes one of them.
#include <sys/sdt.h>

int main(int count, char** words) {
  STAP_PROBE1(qemu, qemu_vfree, 0xabc0L);
  if (count > 1) STAP_PROBE3(qemu, qemu_mutex_lock, words, __FILE__, __LINE__);
}
