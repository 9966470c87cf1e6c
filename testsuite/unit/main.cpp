#define CATCH_CONFIG_MAIN
#include "testsuite/unit/catch.hpp"
