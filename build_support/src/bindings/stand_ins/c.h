/* The standard C types, as every 64-bit target has them. */
#pragma once

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long long uint64_t;
typedef __INTPTR_TYPE__ intptr_t;
typedef __UINTPTR_TYPE__ uintptr_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef __SIZE_TYPE__ size_t;

#define NULL 0
#define offsetof __builtin_offsetof

#define INT8_MAX __INT8_MAX__
#define INT16_MAX __INT16_MAX__
#define INT32_MAX __INT32_MAX__
#define INT64_MAX __INT64_MAX__
#define UINT8_MAX __UINT8_MAX__
#define UINT16_MAX __UINT16_MAX__
#define UINT32_MAX __UINT32_MAX__
#define UINT64_MAX __UINT64_MAX__
#define SIZE_MAX __SIZE_MAX__
#define INT_MAX __INT_MAX__
#define UINT_MAX __UINT32_MAX__

#ifdef __cplusplus
namespace std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
/* bindgen sees through `using`, to a type that differs between targets. */
typedef ::intptr_t intptr_t;
typedef ::uintptr_t uintptr_t;
typedef ::ptrdiff_t ptrdiff_t;
typedef ::size_t size_t;
}
#else
#define bool _Bool
#define true 1
#define false 0
#define static_assert _Static_assert
#define alignas _Alignas
#define alignof _Alignof
#endif
