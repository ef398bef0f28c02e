"""Maps of tables: t-SNE, SNE and Laplacian eigenmaps."""
