/* Compiles as it is. With ERROR_CASE set to a number below, it must not. */
#include <kernel_mem/slots_typed.h>

KM_SLOTS_DECLARE(cat, int, 32);
KM_SLOTS_DECLARE(dog, int, 32);

static KM_MAYBE_UNUSED int *use_handles(cat_pool cats, cat_handle cat, dog_pool dogs,
                                        dog_handle dog)
{
    (void)dogs, (void)dog;
#if !defined(ERROR_CASE)
#elif ERROR_CASE == 1
    cat_get(cats, dog);
#elif ERROR_CASE == 2
    cat_get(dogs, cat);
#elif ERROR_CASE == 3
    cat = dog;
#elif ERROR_CASE == 4
    cat_free(cats, dog);
#elif ERROR_CASE == 5
    cat_get(cats, cat.bits);
#elif ERROR_CASE == 6
    KM_SLOTS_ALLOC(cat, dogs);
#elif ERROR_CASE == 7
    KM_SLOTS_ALLOC_AS(cat, cats, dog);
#endif
    return cat_get(cats, cat);
}
