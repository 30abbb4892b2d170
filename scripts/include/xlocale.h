/* conda-forge's PostgreSQL includes <xlocale.h>, which glibc has folded into <locale.h>. */
#if __has_include_next(<xlocale.h>)
#include_next <xlocale.h>
#else
#include <locale.h>
#endif
