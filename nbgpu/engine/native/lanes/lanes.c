/* What the lanes lowering calls, for whatever is too long or too rare to be inline. Linked into each of its kernels. */

#include "../engine.h"

#include "../fibers.h"
#include "../memory.h"
#include "../reports.h"
#include "../tallies.h"
#include "../warps.h"

#include "team.h"

#include "faults.h"

#include "gathers.h"

#include "access.h"
#include "walks.h"
#include "exchange.h"
#include "maths.h"
#include "services.h"
