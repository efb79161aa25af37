"""Makes the HTML pages of ``report`` and ``explore``, each as one file that works offline.

`pages` is the way in. The other modules each fill a part of a page, and ``assets`` holds the
template, the styles and the scripts. No page may hold a donor's id, genotype or expression.
"""
