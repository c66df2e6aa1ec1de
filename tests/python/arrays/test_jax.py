"""JAX on the CPU. cuda_shim/ has a mock of its streams."""

from support import run_python


def test_results_lie_on_the_device_of_the_input():
    run_python(
        """
        import jax, jax.numpy as jnp, pytest, strida
        for device in jax.devices():
            x = jax.device_put(jnp.array([1.0, 5, 3]), device)
            results = [strida.sum(x), *strida.topk(x, 2), strida.mesh_take(x, {0: [2]})]
            assert [r.tolist() for r in results] == [9, [5, 3], [1, 2], [3]]
            assert all(r.device == device for r in results)
            with pytest.raises(ValueError, match="read-only"):
                strida.mesh_set(x, {0: [0]}, 1)
        assert device.id == 1
        """,
        JAX_PLATFORMS="cpu",
        JAX_NUM_CPU_DEVICES="2",
    )


def test_python_may_exit_while_jax_releases_a_result():
    """This thread keeps the GIL until it exits, and JAX's drops the last reference meanwhile."""
    run_python(
        """
        import sys, time, jax, jax.numpy as jnp, strida
        x, square = jnp.ones((600, 600, 1)), jax.jit(lambda a: a @ a)
        square(x[..., 0]).block_until_ready()
        sys.setswitchinterval(100)
        unfinished, end = square(strida.sum(x, 2)), time.time() + 0.3
        while time.time() < end:
            pass
        """,
        JAX_PLATFORMS="cpu",
    )


def test_placement_and_narrowing():
    run_python(
        """
        import jax, jax.numpy as jnp, numpy as np, pytest, strida
        free, second = jnp.array([1, 5, 3]), jax.devices()[1]
        for result in strida.sum(free), strida.max(free.astype("bfloat16")), *strida.topk(free, 1):
            assert not result.committed
            assert (result + jax.device_put(1, second)).device == second
        bound = strida.sum(jax.device_put(free, jax.devices()[0]))
        assert bound.committed and bound.dtype == strida.sum(free).dtype == "int32"
        assert strida.mean(free).dtype == "float32"

        mesh = jax.sharding.Mesh(np.array(jax.devices()), "x")
        for spec in jax.sharding.PartitionSpec("x"), jax.sharding.PartitionSpec():
            spread = jax.device_put(jnp.ones(4), jax.sharding.NamedSharding(mesh, spec))
            with pytest.raises(TypeError, match="sum: x: expected an array on one device"):
                strida.sum(spread)

        for dtype, value in ("int32", 2**31 - 1), ("int32", -(2**31)), ("uint32", 2**32 - 1):
            x = jnp.asarray(np.full(2, value, dtype))
            assert int(strida.sum(x[:1])) == value
            with pytest.raises(ValueError, match=f"fits JAX's {dtype}, got {2 * value}"):
                strida.sum(x)
        jax.config.update("jax_enable_x64", True)
        assert int(strida.sum(x)) == 2 * value
        """,
        JAX_PLATFORMS="cpu",
        JAX_NUM_CPU_DEVICES="2",
    )
