/* wf_vector is VECTOR floats: 1, or in OpenCL 4, 8 or 16. WIDE names its built-in functions. */
#ifndef WF_VECTOR_H
#define WF_VECTOR_H

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#if VECTOR == 1
#define WIDE(name) name
#else
#define WIDE(name) JOIN(name, VECTOR)
#endif

typedef WIDE(float) wf_vector;

/* It follows WF_KERNEL, and keeps Intel's compiler from vectorising across work-items as well. */
#if GROUP == 1
#define WF_VECTOR_HINT __attribute__((vec_type_hint(wf_vector)))
#else
#define WF_VECTOR_HINT
#endif

#endif
