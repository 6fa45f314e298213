"""A question, the data prepared for it, and a method's stages run on threads or a cluster."""
