"""The default model: a kernel on made-up centres, boosted trees and a linear term, mixed."""
